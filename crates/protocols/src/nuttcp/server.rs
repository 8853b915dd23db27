//! One nuttcp test from the server's side.

use super::{
    control::Control,
    data_phase::DataStreams,
    relay,
    streams::{DataListeners, claim_destinations},
    summary::{self, CODE_END, Summary, opening_lines},
};
use crate::server::{Claim, Connection, Context, TestSlot, left_before_a_test};
use model::{Direction, Event, Plan, Role, Run, Scheme};
use session::{Driver, Error, Refusal, RunBuilder};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{
    END_OF_INTERVALS, LineFormatter, Message, Params, Span, Version, acceptance, greeting, queued,
    refusal,
};

/// nuttcp takes any interval; a shorter one than this would only keep the server busy.
const MIN_INTERVAL: Duration = Duration::from_millis(10);
/// Time for a client to accept its TCP streams and close its listeners, which frees their ports.
const ACCEPT_TIME: Duration = Duration::from_secs(1);
/// Of the warnings about a host, those on which a nuttcp client's user can act.
const WARNINGS_FOR_NUTTCP: [&str; 3] = ["buffer-capped", "receiver-drops", "sender-drops"];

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
        Err(error) if left_before_a_test(&error) => {}
        Err(failure) => {
            if failure.refusal().is_none() {
                context.refused(control.remote, &failure);
            }
            control.send(&refusal(&failure.to_string()));
        }
    }
}

struct Session<'a> {
    context: &'a Context,
    version: Version,
    params: Params,
    plan: Plan,
    formatter: LineFormatter,
    slot: Option<TestSlot>,
    destinations: Vec<Claim>,
}

/// An error means that the test was not accepted.
fn serve(context: &Context, control: &mut Control) -> Result<(), Error> {
    const REPEAT_POSITION: Duration = Duration::from_millis(400);
    let cancel = &context.cancel;
    let Message::Greeting(version) = control.expect("the greeting", cancel)? else {
        return Err(control.failure("the greeting"));
    };
    control.send(&greeting());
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

    let mut sent: Option<Instant> = None;
    let client = control.remote;
    let mut keep_waiting = |position| {
        if sent.is_none_or(|at| at.elapsed() >= REPEAT_POSITION) {
            sent = Some(Instant::now());
            control.set_keepalive(Some(control.timeout));
            if params.from_goodput {
                control.send(&queued(position));
            }
        }
        control.listen(Duration::ZERO).is_ok() && !control.closed
    };
    let destinations = claim_destinations(context, client, &params, &mut || keep_waiting(1))?;
    let slot = context.admit(client, admitted, false, &mut keep_waiting)?;
    if let Some(request) = relayed {
        relay::run(context, control, &params, &request, slot);
        return Ok(());
    }
    // Nothing else would tell a UDP sender that its client has vanished.
    let sends_datagrams = params.udp && params.direction == Direction::Down;
    control.set_keepalive(sends_datagrams.then(|| plan.max_outage()));
    let listeners = (params.opener() == Role::Client)
        .then(|| DataListeners::reserve(Some(context), control, &params, &plan, cancel))
        .transpose()?;
    let formatter = LineFormatter::new(&params, Role::Server, None);
    Session { context, version, params, plan, formatter, slot: Some(slot), destinations }
        .serve(control, listeners);
    Ok(())
}

impl Session<'_> {
    fn serve(mut self, control: &mut Control, listeners: Option<DataListeners>) {
        let mut watcher = self.context.watch();
        let mut builder = self.context.begin_run(
            Scheme::Nuttcp,
            &self.plan,
            control.local,
            control.remote,
            &mut *watcher,
        );
        builder.run.client.program = Some(format!("nuttcp {}", self.version));
        // The client's clock may start as soon as its streams are open.
        if self.params.direction == Direction::Down {
            engine::payload::prepare(&self.plan, self.plan.amount_bytes());
        }
        control.send(&acceptance(&self.params));
        let result = self.measure(control, listeners, &mut builder);
        if let Err(failure) = summary::ignore_interruption(result, &mut builder.run) {
            builder.fail(failure);
        }
        builder.finish();
    }

    fn measure(
        &mut self,
        control: &mut Control,
        listeners: Option<DataListeners>,
        builder: &mut RunBuilder,
    ) -> Result<(), Error> {
        let (params, cancel) = (&self.params, &self.context.cancel);
        let mut plan = self.plan.clone();
        if params.direction == Direction::Down && !params.udp && plan.rate_bits_per_second.is_none()
        {
            // Unpaced, the size of a write is invisible on the wire, and the engine's is faster.
            (plan.bytes, plan.blocks, plan.length_bytes) = (plan.amount_bytes(), None, None);
        }
        let mut driver = Driver::new(builder, cancel);
        driver.limiter = self.slot.as_ref().map(TestSlot::limiter);
        let streams = DataStreams::open(&mut driver, control, params, &plan, listeners)
            .inspect_err(|failure| control.send(&self.closing_lines(Some(failure))))?;
        let ends = driver.stream_ends();
        let (peer, took) = (control.remote.ip(), streams.connect_time);
        control.send(&opening_lines(&self.formatter, params, peer, &ends, took));
        let mss_bytes = ends.first().and_then(|stream| stream.mss_bytes);
        if params.direction == Direction::Down && mss_bytes > params.mss_bytes.or(mss_bytes) {
            driver.builder.run.warn(
                "setting-ignored",
                "the MSS cannot be set on a port that the server shares; choose another data port",
            );
        }
        driver.announce(&self.plan, [Some(control.local), Some(control.remote)]);

        let (mut running_total, began) = (Span::default(), Instant::now());
        let destinations = &mut self.destinations;
        let counted = streams.run(driver, control, &mut |control, interval, builder| {
            if !params.udp && began.elapsed() > ACCEPT_TIME {
                destinations.clear();
            }
            let Some(mut interval) = interval else { return };
            let span =
                Span::of(&interval.total, params).filter(|_| params.direction == Direction::Up);
            if let Some(span) = span {
                control.send(
                    &(running_total.line_for(&span, params.format, params.buffer_bytes) + "\n"),
                );
            }
            // nuttcp's jitter is not the one that an event holds.
            interval.total.udp.iter_mut().for_each(|udp| udp.jitter_seconds = None);
            builder.emit(&Event::Interval(interval));
        });
        // The client's next test may come at once, and must not find this one still running.
        self.slot.take().into_iter().for_each(|slot| slot.note_overlap(&mut builder.run));

        let mut so_far = builder.run.clone();
        summary::record(&mut so_far, control, params, &counted);
        let untold =
            counted.failure.as_ref().filter(|_| !control.sent_error && !control.has_ended());
        let own = Summary::of(&counted, Duration::ZERO);
        control.send(
            &(self.closing_lines(untold) + &own.lines(&self.formatter, &self.warnings(so_far))),
        );
        // A goodput client gives its summary before it closes. The test is whole without that.
        control.close_write();
        let _ = counted.close(control, None, &mut |_| {});
        summary::record(&mut builder.run, control, params, &counted);
        counted.failure.map_or(Ok(()), Err)
    }

    /// What must precede the server's summary.
    fn closing_lines(&self, failure: Option<&Error>) -> String {
        let sent_intervals =
            self.params.direction == Direction::Up && self.params.interval.is_some();
        let mut lines =
            if sent_intervals { format!("{END_OF_INTERVALS}\n") } else { String::new() };
        lines.extend(failure.map(|failure| match failure.is_interrupted() {
            true => self.formatter.error(&Refusal::Stopping.to_string()),
            false => self.formatter.error(&failure.to_string()),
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
            .filter(|it| WARNINGS_FOR_NUTTCP.contains(&&*it.code));
        run.warnings.into_iter().chain(of_hosts).map(|warning| warning.message).collect()
    }
}
