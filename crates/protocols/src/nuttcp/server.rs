//! One nuttcp test from the server's side.

use super::{
    account::{self, Account, CODE_END, opening_lines},
    control::Control,
    data_phase::DataStreams,
    relay,
    streams::Doors,
};
use crate::server::{Connection, Context, Ticket, is_mere_visit};
use model::{Direction, Event, Plan, Role, Run, Scheme};
use session::{Driver, Error, Refusal, RunBuilder};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{
    END_OF_INTERVALS, Message, Params, Span, Speaker, Version, acceptance, greeting, queued,
    refusal,
};

/// nuttcp takes any interval; a shorter one than this would only keep the server busy.
const MIN_INTERVAL: Duration = Duration::from_millis(10);
/// Of the warnings about a host, those on which a nuttcp client's user can act.
const TOLD_TO_NUTTCP: [&str; 3] = ["buffer-capped", "receiver-drops", "sender-drops"];

/// Serves a control connection.
pub(crate) fn serve_tcp(context: &Arc<Context>, connection: &Connection) {
    let timeout = context.config.local.timeout;
    let Ok(mut control) = Control::new(connection.socket.clone(), Role::Server, timeout) else {
        return;
    };
    // This fails only on a connection that has ended, which the first read shows.
    let _ = control.socket().set_tcp_nodelay(true);
    match serve(context, &mut control) {
        Ok(()) => {}
        Err(error) if is_mere_visit(&error) => {}
        Err(failure) => {
            if failure.refusal().is_none() {
                context.refused(control.remote, &failure);
            }
            control.say(&refusal(&failure.to_string()));
        }
    }
}

struct Session<'a> {
    context: &'a Context,
    version: Version,
    params: Params,
    plan: Plan,
    speaker: Speaker,
    ticket: Option<Ticket>,
}

/// An error means that the test was not accepted.
fn serve(context: &Context, control: &mut Control) -> Result<(), Error> {
    const REPEAT_PLACE: Duration = Duration::from_millis(400);
    let cancel = &context.cancel;
    let Message::Greeting(version) = control.expect("the greeting", cancel)? else {
        return Err(control.failure("the greeting"));
    };
    control.say(&greeting());
    let Message::Params(params) = control.expect("the parameters", cancel)? else {
        return Err(control.failure("the parameters"));
    };
    control.peer_is_goodput = params.from_goodput;
    if params.interval.is_some_and(|interval| interval < MIN_INTERVAL) {
        return Err(Error::denied("the server's shortest interval is 0.01 s"));
    }
    let mut plan = params.plan();
    context.config.localize(&mut plan);
    plan.interval = params
        .interval
        .filter(|_| params.direction == Direction::Up)
        .or(context.config.local.interval);
    plan.data_port = Some(params.port);

    let relayed = params
        .third_party
        .as_ref()
        .map(|host| relay::permit(context, &params, host))
        .transpose()?;
    let admitted = relayed.as_ref().map_or(&plan, |request| &request.plan);

    let mut told: Option<Instant> = None;
    let ticket = context.admit(control.remote, admitted, false, &mut |position| {
        if told.is_none_or(|at| at.elapsed() >= REPEAT_PLACE) {
            told = Some(Instant::now());
            control.set_keepalive(true);
            if params.from_goodput {
                control.say(&queued(position));
            }
        }
        control.listen(Duration::ZERO).is_ok() && !control.closed
    })?;
    if let Some(request) = relayed {
        relay::run(context, control, &params, &request, ticket);
        return Ok(());
    }
    // Nothing else would tell a UDP sender that its client has vanished.
    control.set_keepalive(params.udp && params.direction == Direction::Down);
    let doors = (params.opener() == Role::Client)
        .then(|| Doors::reserve(Some(context), control, &params, &plan, cancel))
        .transpose()?;
    let speaker = Speaker::new(&params, Role::Server, None);
    Session { context, version, params, plan, speaker, ticket: Some(ticket) }.serve(control, doors);
    Ok(())
}

impl Session<'_> {
    fn serve(mut self, control: &mut Control, doors: Option<Doors>) {
        let mut watcher = self.context.watch();
        let mut record = self.context.record(
            Scheme::Nuttcp,
            &self.plan,
            control.local,
            control.remote,
            &mut *watcher,
        );
        record.run.client.program = Some(format!("nuttcp {}", self.version));
        control.say(&acceptance(&self.params));
        let result = self.measure(control, doors, &mut record);
        if let Err(failure) = account::forgive_interruption(result, &mut record.run) {
            record.fail(failure);
        }
        record.finish();
    }

    fn measure(
        &mut self,
        control: &mut Control,
        doors: Option<Doors>,
        record: &mut RunBuilder,
    ) -> Result<(), Error> {
        let (params, cancel) = (&self.params, &self.context.cancel);
        let mut plan = self.plan.clone();
        if params.direction == Direction::Down && !params.udp && plan.rate_bits_per_second.is_none()
        {
            // Unpaced, the size of a write is invisible on the wire, and the engine's is faster.
            (plan.bytes, plan.blocks, plan.length_bytes) = (plan.amount_bytes(), None, None);
        }
        let mut driver = Driver::new(record, cancel);
        driver.limiter = self.ticket.as_ref().map(Ticket::limiter);
        let streams = DataStreams::open(&mut driver, control, params, &plan, doors)
            .inspect_err(|failure| control.say(&self.closing_lines(Some(failure))))?;
        let ends = driver.stream_ends();
        let (peer, took) = (control.remote.ip(), streams.connect_time);
        control.say(&opening_lines(&self.speaker, params, peer, &ends, took));
        let mss_bytes = ends.first().and_then(|stream| stream.mss_bytes);
        if params.direction == Direction::Down && mss_bytes > params.mss_bytes.or(mss_bytes) {
            driver.builder.run.warn(
                "setting-ignored",
                "the MSS cannot be set on a port that the server shares; choose another data port",
            );
        }
        driver.announce(&self.plan, [Some(control.local), Some(control.remote)]);

        let mut running_total = Span::default();
        let tally = streams.run(driver, control, &mut |control, interval, builder| {
            let Some(interval) = interval else { return };
            let span =
                Span::of(&interval.total, params).filter(|_| params.direction == Direction::Up);
            if let Some(span) = span {
                control.say(
                    &(running_total.line_for(&span, params.format, params.buffer_bytes) + "\n"),
                );
            }
            builder.emit(&Event::Interval(interval));
        });
        // The client's next test may come at once, and must not find this one still running.
        self.ticket.take().into_iter().for_each(|ticket| ticket.note_overlap(&mut record.run));

        let mut so_far = record.run.clone();
        account::record(&mut so_far, control, params, &tally);
        let untold = tally.failure.as_ref().filter(|_| !control.said_error && !control.has_ended());
        let own = Account::of(&tally.outcome, Duration::ZERO);
        control
            .say(&(self.closing_lines(untold) + &own.lines(&self.speaker, &self.warnings(so_far))));
        // A goodput client gives its account before it closes. The test is whole without that.
        control.finish_saying();
        let _ = tally.close(control, None, &mut |_| {});
        account::record(&mut record.run, control, params, &tally);
        tally.failure.map_or(Ok(()), Err)
    }

    /// What must precede the server's account.
    fn closing_lines(&self, failure: Option<&Error>) -> String {
        let sent_intervals =
            self.params.direction == Direction::Up && self.params.interval.is_some();
        let mut lines =
            if sent_intervals { format!("{END_OF_INTERVALS}\n") } else { String::new() };
        lines.extend(failure.map(|failure| match failure.is_interrupted() {
            true => self.speaker.error(&Refusal::Stopping.to_string()),
            false => self.speaker.error(&failure.to_string()),
        }));
        lines
    }

    /// goodput works out the warnings about hosts for itself, from the figures.
    fn warnings(&self, mut run: Run) -> Vec<String> {
        if self.params.from_goodput {
            return run
                .warnings
                .iter()
                .map(|it| format!("{}{CODE_END}{}", it.code, it.message))
                .collect();
        }
        let own = run.warnings.len();
        analysis::warnings::add_host_warnings(&mut run);
        let of_hosts = run
            .warnings
            .split_off(own)
            .into_iter()
            .filter(|it| TOLD_TO_NUTTCP.contains(&&*it.code));
        run.warnings.into_iter().chain(of_hosts).map(|warning| warning.message).collect()
    }
}
