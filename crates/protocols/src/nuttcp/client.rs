//! One nuttcp test from the client's side.

use super::{
    Failure,
    account::{self, Account},
    control::Control,
    exchange::{Exchange, Farewell, Tally},
    intervals::Intervals,
    streams::Doors,
};
use crate::{RunBuilder, advice};
use engine::Cancel;
use model::{Event, Plan, Request, Role, Run};
use os::connect::{ConnectError, Dialer};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{Message, Params, Report, Speaker, Version, greeting};

/// nuttcp answers before it binds its data port, and complains just after if it cannot.
const BIND_TIME: Duration = Duration::from_millis(20);
/// How long an interrupted client waits for the server's account: past nuttcp's second marker.
const LAST_WORD: Duration = Duration::from_millis(1500);

/// What a client knows when it must describe its test.
#[derive(Debug, Clone, Copy)]
pub struct Greeted {
    pub version: Version,
    /// Of the control connection.
    pub mss_bytes: Option<u32>,
}

/// What nuttcp's own output shows beyond a [`Run`]. A watcher hears it before the data begins,
/// and again with the two accounts.
#[derive(Debug, Clone, Default)]
pub struct Detail {
    pub params: Params,
    /// How long the first data connection took, if the client opened it.
    pub connect_time: Option<Duration>,
    pub own: Option<Account>,
    pub server: Report,
}

pub struct Client<'a> {
    pub describe: &'a dyn Fn(Greeted) -> Params,
    /// Keep trying a server that refuses the connection for this long.
    pub retry_for: Duration,
    pub cancel: &'a Cancel,
}

impl Client<'_> {
    /// Runs the described test. The record's plan must agree with it, and adds what only this
    /// end needs, such as its own window. What was measured before an error is in `record`.
    pub fn test(&self, record: &mut RunBuilder) -> Result<(), Failure> {
        let result = self.connect(&record.run.request()).and_then(|mut control| {
            let params = self.greet(&mut control, &mut record.run)?;
            self.measure(&mut control, &params, record)
        });
        account::forgive_interruption(result, &mut record.run)
    }

    fn connect(&self, request: &Request) -> Result<Control, Failure> {
        let Request { plan, target, .. } = request;
        let (dialer, give_up) = (Dialer::for_control(plan), Instant::now() + self.retry_for);
        loop {
            let stop = || self.cancel.is_cancelled();
            match dialer.connect_host(&target.host, target.port_or_default(), &stop) {
                Err(error @ ConnectError::Refused { .. }) => {
                    if Instant::now() >= give_up || !self.cancel.sleep(Duration::from_millis(250)) {
                        return Err(Failure::NoServer(advice::explain(
                            &error,
                            request,
                            self.cancel,
                        )));
                    }
                }
                socket => return Control::new(Arc::new(socket?), Role::Client, plan.timeout),
            }
        }
    }

    fn greet(&self, control: &mut Control, run: &mut Run) -> Result<Params, Failure> {
        run.end_mut(Role::Server).address = Some(control.remote);
        control.say(&greeting());
        let Message::Greeting(version) = control.expect("the server's greeting", self.cancel)?
        else {
            return Err(control.failure("its greeting"));
        };
        run.end_mut(Role::Server).program = Some(format!("nuttcp {version}"));
        let mss_bytes = os::options::mss(control.socket());
        let params =
            Params { from_goodput: true, ..(self.describe)(Greeted { version, mss_bytes }) };
        for setting in params.unknown_to(version) {
            run.warn("setting-ignored", format!("nuttcp {version} is too old to set {setting}"));
        }
        Ok(params)
    }

    /// Asks for the test, and waits for as long as a goodput server says that it is queued.
    fn ask(
        &self,
        control: &mut Control,
        params: &Params,
        record: &mut RunBuilder,
    ) -> Result<(), Failure> {
        control.say(&params.line());
        let mut place = None;
        loop {
            match control.expect("the server to accept the test", self.cancel)? {
                Message::Queued(position) if place.replace(position) != Some(position) => {
                    record.emit(&Event::Queued { position })
                }
                Message::Accepted { by_goodput } => {
                    control.peer_is_goodput = by_goodput;
                    return Ok(());
                }
                _ => {}
            }
        }
    }

    fn measure(
        &self,
        control: &mut Control,
        params: &Params,
        record: &mut RunBuilder,
    ) -> Result<(), Failure> {
        let (plan, cancel) = (own_plan(&record.run.plan, params), self.cancel);
        record.run.plan = Plan { direction: record.run.plan.direction, ..plan.clone() };
        let doors = (params.opener() == Role::Server)
            .then(|| Doors::reserve(None, control, params, &plan, cancel))
            .transpose()?;
        self.ask(control, params, record)?;
        if !control.peer_is_goodput && doors.is_none() {
            control.pause(BIND_TIME, cancel).map_err(|failure| match failure {
                Failure::Interrupted => failure,
                _ => Failure::DataPort { port: params.port, reason: failure.to_string() },
            })?;
        }
        let mut intervals = Intervals::new(params);
        let exchange = Exchange::open(control, params, &intervals.adapt(&plan), doors, cancel)?;
        let connect_time = exchange.connect_time;
        let detail = Detail { params: params.clone(), connect_time, ..Detail::default() };
        record.watcher.nuttcp(&detail);
        record.emit(&Event::Started(Box::new(exchange.started(control, &record.run, &plan))));

        let mut emit = |interval| record.emit(&Event::Interval(interval));
        let (mut tally, farewell) = exchange.run(control, None, cancel, &mut |control, own| {
            intervals.observe(control, own, &mut emit)
        });
        let own = Account::of(&tally.outcome, plan.omit);
        if control.peer_is_goodput {
            control.say(&own.lines(&Speaker::new(params, Role::Client, None), &[]));
        }
        let heard = hear_out(control, &tally, farewell, cancel, &mut |control| {
            intervals.observe(control, None, &mut emit)
        });
        intervals.finish(control, &mut tally, &mut emit);
        account::record(&mut record.run, control, params, &tally);
        record.watcher.nuttcp(&Detail { own: Some(own), server: control.report.clone(), ..detail });
        // The server's own words say more than a broken stream does.
        let reported = control.report.error.is_some() && !control.said_error;
        match tally.failure.filter(|_| !reported).map_or(heard, Err) {
            Ok(())
                if params.udp
                    && control.report.rounded.is_some_and(|it| it.bytes == 0)
                    && params.buffer_bytes > 53 =>
            {
                Err(Failure::NoDatagrams(params.port))
            }
            result => result,
        }
    }
}

/// The plan that this end follows: the test as described, and its own local choices.
fn own_plan(local: &Plan, params: &Params) -> Plan {
    let described = params.plan();
    // Left to choose, the engine fits its writes to the path.
    let chosen_length = params.udp || local.length_bytes.is_some() || local.blocks.is_some();
    Plan {
        direction: described.direction,
        length_bytes: described.length_bytes.filter(|_| chosen_length),
        // These two may follow from a datagram size that was not known before the greeting.
        blocks: local.blocks.and(described.blocks),
        rate_bits_per_second: local.rate_bits_per_second.or(described.rate_bits_per_second),
        ..local.clone()
    }
}

/// Waits for the server's account, sending the last markers meanwhile.
fn hear_out(
    control: &mut Control,
    tally: &Tally,
    mut farewell: Farewell,
    cancel: &Cancel,
    observe: &mut dyn FnMut(&mut Control),
) -> Result<(), Failure> {
    let began = Instant::now();
    let mut deadline = began + if tally.failure.is_some() { LAST_WORD } else { control.timeout };
    let mut marking = farewell.proceed();
    while !control.closed {
        if marking && !farewell.proceed() {
            // This tells a receiver that has missed every marker.
            control.finish_saying();
            marking = false;
        }
        if cancel.is_cancelled() {
            deadline = deadline.min(Instant::now() + LAST_WORD);
        }
        if Instant::now() >= deadline {
            return Err(Failure::Silent { what: "the server's report", waited: deadline - began });
        }
        control.listen(Duration::from_millis(5))?;
        observe(control);
    }
    match control.report.rounded.is_some() && control.report.error.is_none() {
        true => Ok(()),
        false => Err(control.failure("its report")),
    }
}
