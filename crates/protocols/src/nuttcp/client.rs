//! One nuttcp test from the client's side.

use super::{
    control::Control,
    data_phase::DataStreams,
    errors,
    intervals::Intervals,
    streams::DataListeners,
    summary::{self, Summary},
};
use crate::advice;
use engine::Cancel;
use model::{Event, Plan, Request, Role, Run};
use os::connect::{ConnectError, Dialer};
use session::{Driver, Error, RunBuilder};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::nuttcp::{LineFormatter, Message, Params, Report, Version, greeting};

/// nuttcp answers before it binds its data port, and complains just after if it cannot.
const BIND_TIME: Duration = Duration::from_millis(20);

/// What a client knows when it must describe its test.
#[derive(Debug, Clone, Copy)]
pub struct ServerGreeting {
    pub version: Version,
    /// Of the control connection.
    pub mss_bytes: Option<u32>,
}

/// What nuttcp's own output shows beyond a [`Run`]. A watcher hears it before the data begins,
/// and again with the two summaries.
#[derive(Debug, Clone, Default)]
pub struct Detail {
    pub params: Params,
    /// How long the first data connection took, if the client opened it.
    pub connect_time: Option<Duration>,
    pub own: Option<Summary>,
    pub server: Report,
}

/// What nuttcp's own command line can ask for beyond a plan.
#[derive(Clone, Copy)]
pub struct ClientOptions<'a> {
    pub describe: &'a dyn Fn(ServerGreeting) -> Params,
    /// Keep trying a server that refuses the connection for this long.
    pub retry_for: Duration,
}

impl crate::Client for ClientOptions<'_> {
    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let result = Client { options: *self, cancel }.test(builder);
        result.map_err(|error| advice::add(error, request, cancel))
    }
}

pub(super) struct Client<'a> {
    pub options: ClientOptions<'a>,
    pub cancel: &'a Cancel,
}

impl Client<'_> {
    /// Runs the described test. The record's plan must agree with it, and adds what only this
    /// end needs, such as its own window. What was measured before an error is in `record`.
    pub fn test(&self, builder: &mut RunBuilder) -> Result<(), Error> {
        let result = self.connect(&builder.run.request()).and_then(|mut control| {
            let params = self.greet(&mut control, &mut builder.run)?;
            self.measure(&mut control, &params, builder)
        });
        summary::ignore_interruption(result, &mut builder.run)
    }

    fn connect(&self, request: &Request) -> Result<Control, Error> {
        let Request { plan, target, .. } = request;
        let (dialer, give_up) =
            (Dialer::for_control(plan), Instant::now() + self.options.retry_for);
        loop {
            let stop = || self.cancel.is_cancelled();
            match dialer.connect_host(&target.host, target.port_or_default(), &stop) {
                Err(error @ ConnectError::Refused { .. }) => {
                    if Instant::now() >= give_up || !self.cancel.sleep(Duration::from_millis(250)) {
                        return Err(error.into());
                    }
                }
                socket => return Control::new(Arc::new(socket?), Role::Client, plan.timeout),
            }
        }
    }

    fn greet(&self, control: &mut Control, run: &mut Run) -> Result<Params, Error> {
        run.end_mut(Role::Server).address = Some(control.remote);
        control.send(&greeting());
        let Message::Greeting(version) = control.expect("the server's greeting", self.cancel)?
        else {
            return Err(control.failure("its greeting"));
        };
        run.end_mut(Role::Server).program = Some(format!("nuttcp {version}"));
        let mss_bytes = os::options::mss(control.socket());
        let params = Params {
            from_goodput: true,
            ..(self.options.describe)(ServerGreeting { version, mss_bytes })
        };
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
        builder: &mut RunBuilder,
    ) -> Result<(), Error> {
        control.send(&params.line());
        let mut place = None;
        loop {
            match control.expect("the server to accept the test", self.cancel)? {
                Message::Queued(position) if place.replace(position) != Some(position) => {
                    builder.emit(&Event::Queued { position })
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
        builder: &mut RunBuilder,
    ) -> Result<(), Error> {
        let (plan, cancel) = (own_plan(&builder.run.plan, params), self.cancel);
        builder.run.plan = Plan { direction: builder.run.plan.direction, ..plan.clone() };
        let listeners = (params.opener() == Role::Server)
            .then(|| DataListeners::reserve(None, control, params, &plan, cancel))
            .transpose()?;
        self.ask(control, params, builder)?;
        if !control.peer_is_goodput && listeners.is_none() {
            control.pause(BIND_TIME, cancel).map_err(|error| match error.is_interrupted() {
                true => error,
                false => errors::data_port(params.port, error),
            })?;
        }
        control.set_keepalive(None);
        let mut intervals = Intervals::new(params);
        let mut driver = Driver::new(builder, cancel);
        let streams =
            DataStreams::open(&mut driver, control, params, &intervals.adapt(&plan), listeners)?;
        let connect_time = streams.connect_time;
        let detail = Detail { params: params.clone(), connect_time, ..Detail::default() };
        driver.builder.watcher.detail(&detail);
        driver.announce(&plan, [Some(control.local), Some(control.remote)]);
        let mut counted = streams.run(driver, control, &mut |control, own, builder| {
            intervals.observe(control, own, &mut |event| builder.emit(&Event::Interval(event)))
        });
        let own = Summary::of(&counted, plan.omit);
        if control.peer_is_goodput {
            control.send(&own.lines(&LineFormatter::new(params, Role::Client, None), &[]));
        }
        // The report may be behind a queue of data, or an outage.
        control.timeout = plan.max_outage();
        let mut emit = |interval| builder.emit(&Event::Interval(interval));
        let closed = counted.close(control, Some(cancel), &mut |control| {
            intervals.observe(control, None, &mut emit)
        });
        let reported_in = closed.and_then(|()| {
            let has_report = control.report.rounded.is_some() || counted.left_sender;
            match has_report && control.report.error.is_none() {
                true => Ok(()),
                false => Err(control.failure("its report")),
            }
        });
        intervals.finish(control, &mut counted, &mut emit);
        summary::record(&mut builder.run, control, params, &counted);
        if counted.left_sender {
            let message = "the server reports only once its buffers are empty, which was not \
                           waited for; the rate is the receiver's own count";
            builder.run.warn("no-sender-figures", message);
        }
        builder.watcher.detail(&Detail {
            own: Some(own),
            server: control.report.clone(),
            ..detail
        });
        // The server's own words say more than a broken stream does.
        let reported = control.report.error.is_some() && !control.sent_error;
        match counted.failure.filter(|_| !reported).map_or(reported_in, Err) {
            Ok(())
                if params.udp
                    && control.report.rounded.is_some_and(|it| it.bytes == 0)
                    && params.buffer_bytes > 53 =>
            {
                Err(errors::no_datagrams(params.port))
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
