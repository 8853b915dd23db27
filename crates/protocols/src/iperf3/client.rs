//! The client's side of a test, step by step.

use super::{
    Detail, Extras, Multiplexed,
    connect::Connector,
    control::Control,
    data_phase::{self, DataPhase, Ended},
    errors,
    negotiated::Negotiated,
    probe,
    report::Counted,
    streams::Stream,
    transactions,
};
use crate::{Client, auth};
use engine::Cancel;
use model::{Event, Plan, Request, Role, Secret, Transport, Workload};
use os::{Socket, connect::Dialer, options::Keepalive};
use session::{Driver, Error, ErrorCode, RunBuilder};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, Drain, Machine, Message, Parameters, Results, State,
    extension::{Features, Note, Token},
    silence,
};

/// What the iperf3 command line can ask for beyond a plan.
#[derive(Debug, Clone, Default)]
pub struct ClientOptions {
    pub extras: Extras,
    pub connect_timeout: Option<Duration>,
    /// How long no data may move, in place of the plan's timeout.
    pub data_timeout: Option<Duration>,
    pub send_timeout: Option<Duration>,
    pub keepalive: Option<Keepalive>,
    /// Behave as iperf3 does: report this end's intervals, each stream's too, rather than the
    /// receiver's, and size datagrams by the MSS even on loopback.
    pub as_iperf3: bool,
}

pub(super) struct Welcome {
    pub token: Token,
    pub features: Features,
    pub program: String,
    intervals: bool,
    probe: Option<Cookie>,
}

impl Client for ClientOptions {
    fn run(
        &self,
        request: &Request,
        builder: &mut RunBuilder,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        run_client(request, self, builder, cancel)
    }
}

fn run_client(
    request: &Request,
    options: &ClientOptions,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    // Making a token first finds a bad key file before the server is bothered.
    login(&request.plan)?;
    os::connect::check_transport(request.plan.transport)?;
    let cookie = Cookie::from_random(crate::random()?);
    let (socket, mut control) = connect(request, options, cookie, cancel)?;
    let address =
        os::remote_address(&socket).ok_or_else(|| errors::closed(Role::Server, "its greeting"))?;
    builder.run.end_mut(Role::Server).address = Some(address);

    let (parameters, welcome) = agree(&request.plan, options, &mut control, builder)?;
    let plan = &parameters.plan;
    let extras = parameters.extras.clone();
    builder.watcher.detail(&Detail::Agreed {
        cookie: cookie.to_string(),
        control_mss_bytes: control.mss_bytes(),
        extras,
    });

    // The server's clock may start as soon as the streams are open, so slow work comes first.
    builder.watch_link(os::local_address(&socket));
    if plan.direction.includes(model::Direction::Up) && !plan.has_transactions() {
        engine::payload::prepare(plan, plan.amount_bytes());
    }
    let token = welcome.as_ref().map(|welcome| welcome.token);
    let connector =
        Connector { plan, address, cookie, token, send_timeout: options.send_timeout, cancel };
    let mut probe =
        welcome.as_ref().and_then(|it| connector.open_probe(it.probe?, it.features.clock));
    let sockets = connector.open(&mut control).map_err(|error| match error.code() {
        ErrorCode::Refused | ErrorCode::StreamFailed => control.pending_error().unwrap_or(error),
        _ => error,
    })?;
    let negotiated = negotiated(welcome.as_ref(), options);
    let streams = Stream::on_sockets(&sockets, plan, Role::Client)?;
    let mut driver = Driver::new(builder, cancel);
    driver.notify = control.notify.clone();
    match plan.workload {
        Workload::Bulk => data_phase::add_streams(
            &mut driver,
            negotiated,
            &parameters,
            &streams,
            &control,
            probe.as_mut(),
        ),
        Workload::Rr => transactions::request_on(&mut driver, plan, &sockets, control.round_trip()),
        Workload::Crr => transactions::request_by_connections(&mut driver, plan, address, cookie),
    }?;
    connector.await_start(&sockets, &mut control)?;
    if plan.transport == Transport::Mptcp
        && !sockets.iter().all(|socket| os::tcp_info::is_multipath(socket))
    {
        driver.builder.run.warn(
            "mptcp-fallback",
            "the server or the path does not support MPTCP, so this is plain TCP",
        );
    }
    control.expect("the test to start", &mut drop)?;
    driver.announce(plan, [os::local_address(&socket), Some(address)]);
    let ended = DataPhase::run(driver, negotiated, &parameters, &streams, probe, &mut control);
    conclude(negotiated, plan, ended, &mut control, builder, cancel)
}

/// The same over one connection that is open already.
pub(crate) fn run_on_connection(
    connection: &Multiplexed,
    request: &Request,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let (stream, options) = (connection.control.clone(), ClientOptions::default());
    let mut control =
        Control::new(stream, Role::Client, Machine::MAX_FRAME_BYTES, request.plan.timeout, cancel)?;
    control.expect("its greeting", &mut drop)?;
    // The server's clock starts as soon as it has agreed.
    if request.plan.direction.includes(model::Direction::Up) {
        engine::payload::prepare(&request.plan, request.plan.amount_bytes());
    }
    let (parameters, welcome) = agree(&request.plan, &options, &mut control, builder)?;
    let (plan, negotiated) = (&parameters.plan, negotiated(welcome.as_ref(), &options));
    let (streams, mut driver) =
        (Stream::on_connection(connection, plan), Driver::new(builder, cancel));
    driver.notify = control.notify.clone();
    data_phase::add_streams(&mut driver, negotiated, &parameters, &streams, &control, None)?;
    for _start_then_running in 0..2 {
        control.expect("the test to start", &mut drop)?;
    }
    driver.announce(plan, [None; 2]);
    let ended = DataPhase::run(driver, negotiated, &parameters, &streams, None, &mut control);
    conclude(negotiated, plan, ended, &mut control, builder, cancel)
}

/// Offers the plan, and waits until the server asks for the streams.
fn agree(
    plan: &Plan,
    options: &ClientOptions,
    control: &mut Control,
    builder: &mut RunBuilder,
) -> Result<(Parameters, Option<Welcome>), Error> {
    let mut parameters = choose_parameters(plan, options, control)?;
    control.send(Message::Parameters(Box::new(parameters.clone())))?;
    builder.run.end_mut(Role::Server).program = Some("iperf3".into());
    let queued = &mut |position| builder.emit(&Event::Queued { position });
    let welcome = await_turn(control, &parameters, queued)?;
    if let Some(welcome) = &welcome {
        builder.run.end_mut(Role::Server).program = Some(welcome.program.clone());
    }
    if plan.has_transactions() && !welcome.as_ref().is_some_and(|it| it.features.transactions) {
        // The server may have gone, and the cause is the same.
        let _ = control.send(State::ClientTerminate);
        return Err(errors::no_transactions(plan, welcome.as_ref().map(|it| it.program.as_str())));
    }
    if welcome.is_none() {
        adapt_to_iperf3(&mut parameters, builder);
    }
    builder.run.plan.length_bytes = parameters.plan.length_bytes;
    Ok((parameters, welcome))
}

fn negotiated(welcome: Option<&Welcome>, options: &ClientOptions) -> Negotiated {
    let shares_intervals = welcome.is_some_and(|welcome| welcome.intervals);
    Negotiated {
        role: Role::Client,
        extended: welcome.is_some(),
        shares_intervals,
        as_iperf3: options.as_iperf3,
        shows_receiver: shares_intervals && !options.as_iperf3,
    }
}

/// Exchanges the results, and records those of both ends.
fn conclude(
    negotiated: Negotiated,
    plan: &Plan,
    ended: Ended,
    control: &mut Control,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let Ended { result, mut counted, results_due, verdict } = ended;
    // The first interrupt ends the data, and the results are still wanted. A later one ends the wait.
    control.cancel = (!cancel.is_cancelled()).then(|| cancel.clone());
    let outcome = result.and_then(|()| {
        let asked = results_due || await_request(negotiated, plan, &mut counted, control, builder)?;
        counted.timing.end_signal_queued = control.queueing_since_mark();
        if asked {
            return exchange_results(negotiated, &counted, control, builder).map(Some);
        }
        // The server can still use them.
        let results = counted.results(negotiated, builder, None, false);
        let _ = control.send(Message::Results(Box::new(results)));
        builder.run.warn("no-sender-figures", NOT_WAITED_FOR);
        Ok(None)
    });
    counted.record(negotiated, plan, outcome.as_ref().ok().and_then(Option::as_ref), builder);
    match outcome {
        Ok(results) => {
            let used = results.as_ref().and_then(|results| results.congestion.as_ref());
            if let (Some(asked), Some(used)) = (&plan.congestion, used)
                && asked != used
            {
                let message = format!("the server used congestion control {used}, not {asked}");
                builder.run.warn("setting-ignored", message);
            }
            if let Some(output) = results.and_then(|results| results.server_output) {
                builder.watcher.detail(&Detail::ServerOutput(output));
            }
            verdict
        }
        // Stopped by the user, with this end's figures to show.
        Err(_) if cancel.is_cancelled() => Ok(()),
        Err(error) => Err(error),
    }
}

pub(super) fn login(plan: &Plan) -> Result<Option<Secret>, Error> {
    let Some((user, key)) = plan.username.as_ref().zip(plan.server_key.as_ref()) else {
        return Ok(None);
    };
    let password = plan.password.as_ref().ok_or_else(|| {
        Error::new(ErrorCode::Authentication, "no password for the login; set GOODPUT_PASSWORD")
    })?;
    Ok(Some(auth::token(key, user, password, plan.pkcs1_padding)?))
}

/// Connects and waits to be asked for parameters. Between two tests an iperf3 server is briefly
/// busy and then briefly deaf, so those answers are tried again for a moment.
pub(super) fn connect(
    request: &Request,
    options: &ClientOptions,
    cookie: Cookie,
    cancel: &Cancel,
) -> Result<(Arc<Socket>, Control), Error> {
    let plan = &request.plan;
    let mut dialer = Dialer::for_control(plan);
    dialer.timeout = options.connect_timeout.unwrap_or(plan.timeout);
    dialer.options.keepalive = options.keepalive.or(Some(crate::CONTROL_KEEPALIVE));
    let attempt = || {
        let target = &request.target;
        let socket = Arc::new(dialer.connect_host(
            &target.host,
            target.port_or_default(),
            &|| cancel.is_cancelled(),
        )?);
        let mut control = Control::new(
            socket.clone(),
            Role::Client,
            Machine::MAX_FRAME_BYTES,
            plan.timeout,
            cancel,
        )?;
        control.send_bytes(cookie.as_bytes())?;
        control.expect("its greeting, the first step of the iperf3 protocol", &mut drop)?;
        Ok((socket, control))
    };
    let (began, mut pause) = (Instant::now(), Duration::from_millis(10));
    loop {
        match attempt() {
            // The next port of a range is tried sooner than this one again.
            result if request.target.last_port.is_some() => return result,
            Err(error) if began.elapsed() + pause < retry_time(&error) && cancel.sleep(pause) => {
                pause *= 2
            }
            result => return result,
        }
    }
}

/// Finds out whether a server answers, and leaves before it asks for a test.
pub fn greet(request: &Request, cancel: &Cancel) -> Result<(), Error> {
    let cookie = Cookie::from_random(crate::random()?);
    connect(request, &ClientOptions::default(), cookie, cancel).map(drop)
}

/// How long to keep trying after this error. A refusal is most often final, and must be quick.
fn retry_time(error: &Error) -> Duration {
    Duration::from_millis(match error.code() {
        ErrorCode::Refused => 400,
        // Reopening its listener resets what waits in the backlog.
        ErrorCode::Busy | ErrorCode::Closed => 1500,
        _ => 0,
    })
}

fn choose_parameters(
    plan: &Plan,
    options: &ClientOptions,
    control: &Control,
) -> Result<Parameters, Error> {
    // What fits in an Ethernet frame beside TCP's headers, and so beside UDP's on any IP version.
    const DEFAULT_DATAGRAM_BYTES: u32 = 1448;
    const JUMBO_BYTES: u32 = 9000;
    let (mut plan, mut extras) = (plan.clone(), options.extras.clone());
    plan.timeout = options.data_timeout.unwrap_or(plan.timeout);
    if plan.workload == Workload::Crr {
        plan.streams = transactions::streams_for_schedule(&plan, control.round_trip());
    } else if plan.is_udp() && !plan.has_transactions() {
        let mss = control.mss_bytes().filter(|mss| {
            Plan::DATAGRAM_BYTES.contains(mss) && (options.as_iperf3 || *mss <= JUMBO_BYTES)
        });
        plan.length_bytes = plan.length_bytes.or(mss).or(Some(DEFAULT_DATAGRAM_BYTES));
        extras.wide_counters |= !options.as_iperf3 && may_outgrow_narrow_counter(&plan);
    }
    let mut parameters = Parameters::offering(&plan, extras, login(&plan)?);
    if let Some(offer) = &mut parameters.offer {
        offer.probe = !options.as_iperf3 && plan.transport.is_ip() && probe::is_worthwhile(&plan);
    }
    Ok(parameters)
}

/// goodput follows a 32-bit counter as it wraps, but iperf3 does not.
fn may_outgrow_narrow_counter(plan: &Plan) -> bool {
    const MAX_PER_SECOND: f64 = 50e6;
    let length = f64::from(plan.block_bytes());
    let per_second =
        plan.rate_bits_per_second.map_or(MAX_PER_SECOND, |rate| rate as f64 / 8.0 / length);
    let datagrams = match (plan.amount_bytes(), plan.time) {
        (Some(bytes), _) => bytes as f64 / length + per_second * plan.omit.as_secs_f64(),
        (None, Some(time)) => per_second * (plan.omit + time).as_secs_f64(),
        (None, None) => f64::INFINITY,
    };
    datagrams > f64::from(i32::MAX)
}

/// Waits for the server to admit the test. A goodput server says so first, or names a place in
/// its queue, which it repeats so that the wait need not end.
pub(super) fn await_turn(
    control: &mut Control,
    offered: &Parameters,
    on_queued: &mut dyn FnMut(u32),
) -> Result<Option<Welcome>, Error> {
    const STEP: &str = "it to accept the test's parameters";
    const QUEUE_SILENCE: Duration = Duration::from_secs(3);
    let (mut welcome, mut place) = (None, None);
    let mut deadline = Instant::now() + control.timeout;
    let explained = |error: Error| match error.code() {
        ErrorCode::Closed if offered.auth_token.is_some() => errors::closed_after_login(),
        _ => error,
    };
    loop {
        match control
            .next_by(deadline, STEP)
            .map_err(explained)?
            .ok_or_else(|| control.silent(STEP))?
        {
            Message::Note(Note::Welcome { program, token, intervals, probe, features, .. }) => {
                let probe = probe.and_then(|text| Cookie::parse(format!("{text}\0").as_bytes()));
                welcome = Some(Welcome { token, features, program, intervals, probe });
            }
            Message::Note(Note::Queued { position }) => {
                deadline = Instant::now() + control.timeout.max(QUEUE_SILENCE);
                if place.replace(position) != Some(position) {
                    on_queued(position);
                }
            }
            Message::Note(_) => {}
            _ => return Ok(welcome),
        }
    }
}

fn adapt_to_iperf3(parameters: &mut Parameters, builder: &mut RunBuilder) {
    let omit = parameters.plain_omit();
    if omit != parameters.plan.omit {
        parameters.plan.omit = omit;
        builder.run.warn(
            "omit-rounded",
            format!("iperf3 omits whole seconds, so the warm-up was {} s", omit.as_secs()),
        );
    }
    if parameters.plan.exclusive {
        builder.run.warn(
            "not-exclusive",
            "--exclusive needs a goodput server; iperf3 runs one test at a time anyway",
        );
    }
}

const RESULTS: &str = "its results";
const NOT_WAITED_FOR: &str = "the far end's results are queued behind the data, as in a tunnel or a \
    proxy, and were not waited for; the rate is the receiver's own count";

/// Waits for the server to ask for the results. Returns false if that is not worth the wait.
fn await_request(
    negotiated: Negotiated,
    plan: &Plan,
    counted: &mut Counted,
    control: &mut Control,
    builder: &mut RunBuilder,
) -> Result<bool, Error> {
    const SHORT_WAIT: Duration = Duration::from_millis(1500);
    // The server may still be draining what this end sent, and the end signal be behind that.
    let wait = match (builder.run.cut_short, negotiated.extended) {
        (true, _) => control.timeout,
        (false, true) => (control.timeout + Drain::MAX_TIME).max(plan.max_outage()),
        (false, false) if plan.has_own_timeout() => control.timeout.max(plan.timeout),
        (false, false) => plan.max_outage(),
    };
    let mut deadline = Instant::now() + wait;
    loop {
        if counted.can_do_without_results() {
            deadline = deadline.min(Instant::now() + SHORT_WAIT + 4 * control.idle_round_trip());
        }
        match control.next_by(deadline, RESULTS)? {
            Some(Message::Note(note)) => counted.handle_note(note, negotiated, builder),
            Some(_) => return Ok(true),
            None if counted.can_do_without_results() => return Ok(false),
            None => {
                return Err(Error::new(ErrorCode::TimedOut, silence(Role::Server, RESULTS, wait)));
            }
        }
    }
}

fn exchange_results(
    negotiated: Negotiated,
    counted: &Counted,
    control: &mut Control,
    builder: &mut RunBuilder,
) -> Result<Results, Error> {
    control.send(Message::Results(Box::new(counted.results(negotiated, builder, None, false))))?;
    let Message::Results(results) = control.expect(RESULTS, &mut drop)? else {
        return Err(control.silent(RESULTS));
    };
    // The measurement is whole by now, whatever becomes of the last exchange.
    let _ = control.expect("its last message", &mut drop).and_then(|_| control.send(State::Done));
    Ok(*results)
}
