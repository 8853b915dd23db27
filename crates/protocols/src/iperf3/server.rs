//! The server's side of a test, step by step.

use super::{
    Detail, Multiplexed,
    connect::hello_wait,
    control::Control,
    data_phase::{self, DataPhase, Ended},
    errors,
    negotiated::Negotiated,
    probe, relay,
    streams::{Stream, sockets_to_open},
    transactions, watch,
};
use crate::{
    sctp::SctpListener,
    server::{Claim, ClaimKey, ClientIdentity, Connection, Context, TestSlot, congestion},
};
use engine::{ByteStream, Cancel};
use model::{Direction, Plan, Request, Role, Scheme, Target, Transport, Workload, settings};
use os::{Socket, options::SocketOptions};
use session::{Driver, Error, ErrorCode, Refusal, RunBuilder, Watcher};
use std::{
    any::Any,
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, Message, Parameters, Results, State,
    datagram::REPLY,
    extension::{self, Note, StreamHello, Token},
};

/// Serves a control connection whose cookie has been read.
pub(crate) fn serve(context: &Arc<Context>, connection: &Connection, cookie: Cookie) {
    let config = &context.config;
    // Fails only on a connection that has ended, which the first read shows.
    let _ = SocketOptions {
        no_delay: true,
        keepalive: config.keepalive.or(Some(crate::CONTROL_KEEPALIVE)),
        ..Default::default()
    }
    .apply(&connection.socket);
    serve_control(context, ControlKind::Network { connection, cookie }, connection.socket.clone());
}

/// Serves a client whose control and data share a connection to `target`. `detail` tells a watcher
/// of that connection.
pub(crate) fn serve_on_connection(
    context: &Arc<Context>,
    connection: &Multiplexed,
    target: &Target,
    client: ClientIdentity,
    detail: &dyn Any,
) {
    let kind = ControlKind::Multiplexed { connection, target, client, detail };
    serve_control(context, kind, connection.control.clone());
}

/// How a client reached the server, and so how its streams will.
#[derive(Clone, Copy)]
enum ControlKind<'a> {
    Network {
        connection: &'a Connection,
        cookie: Cookie,
    },
    Multiplexed {
        connection: &'a Multiplexed,
        target: &'a Target,
        client: ClientIdentity,
        detail: &'a dyn Any,
    },
}

impl ControlKind<'_> {
    fn client(self) -> ClientIdentity {
        match self {
            Self::Network { connection, .. } => connection.remote.into(),
            Self::Multiplexed { client, .. } => client,
        }
    }
}

fn serve_control(context: &Arc<Context>, kind: ControlKind, stream: Arc<dyn ByteStream>) {
    let config = &context.config;
    let control = Control::new(
        stream.clone(),
        Role::Server,
        config.limits.control_bytes,
        config.local.timeout,
        &context.cancel,
    );
    let control = match control {
        Ok(control) => control,
        Err(error) => {
            let _ = stream.send(&Message::from(State::AccessDenied).encode());
            return context.refused(kind.client(), error);
        }
    };
    let mut session = Session { context, kind, control, extended: false, echo: None };
    match session.admit() {
        Ok((Admitted::Test(parameters), slot)) => session.run(&parameters, slot),
        Ok((Admitted::Relay(request), slot)) => {
            if let Err(error) = relay::run(context, &mut session.control, &request, &slot) {
                session.refuse(&error);
            }
            drop(slot);
            session.control.linger();
        }
        Ok((Admitted::Watch(parameters), slot)) => {
            if let Err(error) = session.watch(&parameters, &slot) {
                session.refuse(&error);
            }
            drop(slot);
            session.control.linger();
        }
        // Health checks and scanners leave like this.
        Err(error) if crate::server::left_before_a_test(&error) => {}
        Err(error) => {
            if error.refusal().is_none() {
                context.refused(kind.client(), &error);
            }
            session.refuse(&error);
            session.control.linger();
        }
    }
}

enum Admitted {
    Test(Box<Parameters>),
    Relay(Box<Request>),
    Watch(Box<Parameters>),
}

type Echo = probe::Running<std::io::Result<()>>;

struct Session<'a> {
    context: &'a Context,
    kind: ControlKind<'a>,
    control: Control,
    extended: bool,
    echo: Option<Echo>,
}

impl Session<'_> {
    fn admit(&mut self) -> Result<(Admitted, TestSlot), Error> {
        const STEP: &str = "the test's parameters";
        const REPEAT_POSITION: Duration = Duration::from_secs(1);
        let (config, control) = (&self.context.config, &mut self.control);
        control.send(State::ParamExchange)?;
        let Message::Parameters(mut parameters) = control.expect(STEP, &mut drop)? else {
            return Err(control.silent(STEP));
        };
        self.extended = parameters.offer.is_some();
        let logged_in = log_in(self.context, &mut parameters);
        let plan = &mut parameters.plan;
        if let ControlKind::Multiplexed { target, .. } = self.kind {
            if plan.transport == Transport::Tcp {
                plan.transport = target.scheme.default_transport();
            }
            // The login has been checked, and its key is the client's business.
            settings::validate(target, &Plan { username: None, ..plan.clone() })
                .map_err(Error::denied)?;
        }
        config.localize(plan);
        if plan.affinity.is_empty() {
            plan.affinity.extend(plan.server_affinity);
        }
        if parameters.offer.as_ref().is_some_and(|offer| offer.watch) {
            let slot = self.context.admit_watch(self.kind.client(), &parameters.plan, logged_in)?;
            return Ok((Admitted::Watch(parameters), slot));
        }
        let relay = parameters.offer.as_ref().and_then(|offer| offer.relay.as_ref());
        let relay = relay.filter(|_| logged_in || config.auth.is_none());
        let relayed = relay.map(|relay| relay::permit(self.context, control, relay)).transpose()?;
        let plan = relayed.as_ref().map_or(&parameters.plan, |request| &request.plan);
        // A client that vanishes in the queue must not keep its place.
        let mut told: Option<(u32, Instant)> = None;
        let slot = self.context.admit(self.kind.client(), plan, logged_in, &mut |position| {
            if told.is_none_or(|(place, at)| place != position || at.elapsed() >= REPEAT_POSITION) {
                told = Some((position, Instant::now()));
                control.set_keepalive(Some(control.timeout));
                if self.extended && control.send(Note::Queued { position }).is_err() {
                    return false;
                }
            }
            control.poll("its turn").is_ok()
        })?;
        if told.is_some() {
            control.set_keepalive(None);
        }
        Ok((
            relayed
                .map_or(Admitted::Test(parameters), |request| Admitted::Relay(Box::new(request))),
            slot,
        ))
    }

    /// Tells the client why the test ends: goodput in words, iperf3 by the nearest of its codes.
    fn refuse(&mut self, error: &Error) {
        let message = match error.code() {
            ErrorCode::Terminated | ErrorCode::Closed | ErrorCode::Lost => return,
            code if self.extended => {
                let reason = match code {
                    ErrorCode::Interrupted => Refusal::Stopping.to_string(),
                    _ if code == ErrorCode::Denied || error.refusal().is_some() => {
                        error.to_string()
                    }
                    _ => format!("the server ended the test: {error}"),
                };
                Note::Refused { reason }.into()
            }
            _ => errors::wire_code(error)
                .map_or(State::AccessDenied.into(), |code| Message::Error { code, errno: 0 }),
        };
        self.control.timeout = Duration::ZERO;
        // The client may be gone; the test is over either way.
        let _ = self.control.send(message);
    }

    /// A watch is no test: it leaves no run, and may end at any time.
    fn watch(&mut self, parameters: &Parameters, slot: &TestSlot) -> Result<(), Error> {
        let plan = &parameters.plan;
        let is_one_stream = plan.is_udp() && sockets_to_open(plan) == 1;
        let (ControlKind::Network { connection, cookie }, true) = (self.kind, is_one_stream) else {
            return Err(Error::denied("a watch is one UDP stream"));
        };
        let negotiated = Negotiated {
            role: Role::Server,
            extended: true,
            shares_intervals: false,
            shows_receiver: false,
            as_iperf3: false,
        };
        let Connection { local, remote, .. } = *connection;
        let Accepted { sockets, token, .. } =
            self.accept_streams(negotiated, parameters, local.port(), remote, cookie)?;
        self.control.send(State::TestStart)?;
        self.context.notice(format_args!("{remote} is watching the path"));
        watch::server::answer(self.context, &mut self.control, &sockets[0], token, slot)
    }

    fn run(&mut self, parameters: &Parameters, slot: TestSlot) {
        let config = &self.context.config;
        let mut parameters = parameters.clone();
        let asked_interval = parameters.plan.interval;
        if !self.extended || config.fixed_interval {
            parameters.plan.interval = config.local.interval;
        }
        let is_bulk = !parameters.plan.has_transactions();
        let shares_intervals =
            self.extended && is_bulk && parameters.plan.interval == asked_interval;
        let negotiated = Negotiated {
            role: Role::Server,
            extended: self.extended,
            shares_intervals,
            shows_receiver: false,
            as_iperf3: config.as_iperf3,
        };
        let mut watcher = self.context.watch();
        let mut builder = self.begin_run(&parameters, &mut *watcher);
        congestion::drop_if_unavailable(&mut parameters.plan, &mut builder.run);
        let program = parameters.offer.as_ref().and_then(|offer| offer.program.clone());
        builder.run.client.program = program.or(Some("iperf3".into()));

        let result = self.measure(negotiated, &parameters, &slot, &mut builder);
        slot.note_overlap(&mut builder.run);
        // The client's next test may come at once, and must not find this one still running.
        drop(slot);
        match result {
            Ok(None) => {}
            Ok(Some(Conclusion { results, verdict })) => {
                let said = [Message::Results(Box::new(results)), State::DisplayResults.into()]
                    .map(|message| message.encode());
                if let Err(error) = self.control.send_bytes(&said.concat()).and(verdict) {
                    builder.fail(error);
                }
            }
            Err(error) if error.is_interrupted() && builder.run.cut_short => {}
            Err(error) => {
                self.refuse(&error);
                builder.fail(error);
            }
        }
        builder.finish();
        self.control.linger();
    }

    fn begin_run<'w>(
        &self,
        parameters: &Parameters,
        watcher: &'w mut dyn Watcher,
    ) -> RunBuilder<'w> {
        let plan = &parameters.plan;
        match self.kind {
            ControlKind::Network { connection, cookie } => {
                watcher.detail(&Detail::Agreed {
                    cookie: cookie.to_string(),
                    control_mss_bytes: self.control.mss_bytes(),
                    extras: parameters.extras.clone(),
                });
                self.context.begin_run(
                    Scheme::Iperf3,
                    plan,
                    connection.local,
                    connection.remote,
                    watcher,
                )
            }
            ControlKind::Multiplexed { target, client, detail, .. } => {
                watcher.detail(detail);
                let request = Request::new(target.clone(), plan.clone());
                RunBuilder::new(Role::Server, client.to_string(), &request, watcher)
            }
        }
    }

    fn measure(
        &mut self,
        negotiated: Negotiated,
        parameters: &Parameters,
        slot: &TestSlot,
        builder: &mut RunBuilder,
    ) -> Result<Option<Conclusion>, Error> {
        const STEP: &str = "its results";
        let plan = &parameters.plan;
        let (streams, addresses, (sockets, claim)) = match self.kind {
            ControlKind::Network { connection, cookie } => {
                let Connection { local, remote, .. } = *connection;
                let Accepted { sockets, claim, .. } =
                    self.accept_streams(negotiated, parameters, local.port(), remote, cookie)?;
                let streams = Stream::on_sockets(&sockets, plan, Role::Server)?;
                // Any other test frees its claim now, for the next one from that address.
                let claim = Some(claim).filter(|_| plan.workload == Workload::Crr);
                (streams, [Some(local), Some(remote)], (sockets, claim))
            }
            ControlKind::Multiplexed { connection, .. } => {
                self.request_streams(negotiated, Token::default(), None)?;
                (Stream::on_connection(connection, plan), [None; 2], Default::default())
            }
        };
        let control = &mut self.control;
        // The sockets stay open to the end: iperf3 takes an early close for a failure.
        let mut driver = Driver::new(builder, &self.context.cancel);
        driver.limiter = Some(slot.limiter());
        driver.notify = control.notify.clone();
        match claim {
            Some(claim) => transactions::answer_connections(&mut driver, plan, claim),
            None if plan.has_transactions() => transactions::answer_on(&mut driver, plan, &sockets),
            None => data_phase::add_streams(
                &mut driver,
                negotiated,
                parameters,
                &streams,
                control,
                None,
            ),
        }?;
        driver.announce(plan, addresses);
        control.send_bytes(&[State::TestStart as u8, State::TestRunning as u8])?;
        let Ended { result, mut counted, verdict, .. } =
            DataPhase::run(driver, negotiated, parameters, &streams, None, control);
        let theirs = result.and_then(|()| {
            // A client must not take a file that could not be written for delivered.
            if let Some(error) = &builder.run.error {
                return Err(Error::new(ErrorCode::StreamFailed, error));
            }
            control.send(State::ExchangeResults)?;
            match control.expect(STEP, &mut drop)? {
                Message::Results(results) => Ok(results),
                _ => Err(control.silent(STEP)),
            }
        });
        counted.record(negotiated, plan, theirs.as_deref().ok(), builder);
        // The client has this end's count, and need not wait for its own messages to get through.
        if theirs.is_err()
            && counted.can_do_without_results()
            && !self.context.cancel.is_cancelled()
        {
            builder.run.cut_short = false;
            return Ok(None);
        }
        let theirs = theirs?;
        let mut results = counted.results(negotiated, builder, Some(&theirs), slot.overlapped());
        if parameters.extras.get_server_output {
            slot.note_overlap(&mut builder.run);
            results.server_output = builder.watcher.server_output(&builder.run);
        }
        Ok(Some(Conclusion { results, verdict }))
    }

    /// Accepts the test, and asks for its streams.
    fn request_streams(
        &mut self,
        negotiated: Negotiated,
        token: Token,
        probe: Option<Cookie>,
    ) -> Result<(), Error> {
        if negotiated.extended {
            self.control.send(Note::Welcome {
                probe: probe.map(|cookie| cookie.to_string()),
                version: extension::VERSION,
                program: model::PROGRAM.into(),
                token,
                features: extension::Features::ALL,
                intervals: negotiated.shares_intervals,
            })?;
        }
        self.control.send(State::CreateStreams)
    }

    /// Asks for the streams and collects them, in the order of their ids.
    fn accept_streams(
        &mut self,
        negotiated: Negotiated,
        parameters: &Parameters,
        port: u16,
        remote: SocketAddr,
        cookie: Cookie,
    ) -> Result<Accepted, Error> {
        const STEP: &str = "its streams";
        let (plan, control, from) = (&parameters.plan, &self.control, remote.ip());
        let token: Token = crate::random()?;
        let (key, wait) = match (plan.is_udp(), negotiated.extended) {
            _ if plan.is_sctp() => (ClaimKey::Listener(plan.transport, port), control.timeout),
            (false, _) => (ClaimKey::Cookie(cookie), control.timeout),
            (true, true) => (ClaimKey::Token(token), control.timeout),
            (true, false) => (
                ClaimKey::Source { scheme: Scheme::Iperf3, transport: plan.transport, port, from },
                hello_wait(control),
            ),
        };
        let claim = self.context.claim(key).ok_or(Refusal::BusyAddress(1))?;
        let listen = || SctpListener::open(self.context, port, plan, cookie);
        let mut sctp = plan.is_sctp().then(listen).transpose()?;
        let mut next_stream = |wait| match &mut sctp {
            Some(listener) => listener.next(wait),
            None => Ok(claim.next(wait)),
        };
        let probe_cookie = Cookie::from_random(crate::random()?);
        let wants_probe = parameters.offer.as_ref().is_some_and(|offer| offer.probe);
        let mut probe_claim =
            wants_probe.then(|| self.context.claim(ClaimKey::Cookie(probe_cookie))).flatten();
        let turned_away = || self.context.turned_away.load(Ordering::Relaxed);
        let turned_away_before = turned_away();
        self.request_streams(negotiated, token, probe_claim.as_ref().map(|_| probe_cookie))?;

        // The client's SYN has already limited the MSS both ways, and SCTP's listener its own.
        let options =
            SocketOptions { mss_bytes: None, sctp: None, ..SocketOptions::for_serving(plan) };
        let wanted = sockets_to_open(plan);
        let mut sockets = BTreeMap::new();
        let mut deadline = Instant::now() + wait;
        while sockets.len() < wanted {
            // The probe comes before the streams, if it comes.
            let awaits_probe = probe_claim.is_some() && sockets.is_empty();
            if let Some(delivery) = probe_claim
                .as_ref()
                .filter(|_| awaits_probe)
                .and_then(|claim| claim.next(Cancel::CHECK_EVERY))
            {
                self.echo = self.echo_probe(delivery.socket, probe_cookie, options.tos, from)?;
                probe_claim = None;
                deadline = Instant::now() + wait;
            } else if let Some(delivery) =
                next_stream(if awaits_probe { Duration::ZERO } else { Cancel::CHECK_EVERY })?
            {
                let place = StreamHello::parse(&delivery.first)
                    .map_or(delivery.order, |hello| hello.index.into());
                options.apply(&delivery.socket)?;
                if plan.is_udp() {
                    // A lost answer is the client's to notice.
                    let _ = delivery.socket.send(&REPLY);
                }
                if sockets.insert(place, delivery.socket).is_none() {
                    deadline = Instant::now() + wait;
                }
            } else if turned_away() != turned_away_before {
                return Err(Refusal::Descriptors.into());
            } else {
                self.control.poll(STEP)?;
            }
            if self.context.cancel.is_cancelled() {
                return Err(Error::interrupted());
            } else if Instant::now() >= deadline {
                return Err(match plan.is_udp() {
                    true => errors::udp_set_up(remote, wait),
                    false => Error::new(
                        ErrorCode::Unreachable,
                        format!(
                            "the client opened {} of {wanted} streams in time; a firewall may block them",
                            sockets.len()
                        ),
                    ),
                });
            }
        }
        let sockets: Vec<_> = sockets.into_values().collect();
        // Only now, since an iperf3 client reads no refusal while it waits for an answer.
        let answers =
            plan.has_transactions() || parameters.offer.as_ref().is_some_and(|it| it.watch);
        if plan.is_udp() && (answers || plan.direction.includes(Direction::Down)) {
            self.check_destinations(&sockets[wanted - plan.streams as usize..], from)?;
        }
        Ok(Accepted { sockets, claim, token })
    }

    fn echo_probe(
        &self,
        socket: Arc<Socket>,
        cookie: Cookie,
        tos: Option<u8>,
        proved: IpAddr,
    ) -> Result<Option<Echo>, Error> {
        let options = SocketOptions { tos, ..Default::default() };
        options.apply(&socket)?;
        let claim = self.context.claim(ClaimKey::Token(probe::token_of(cookie)));
        let limits = self.context.config.limits.clone();
        let udp_socket = move || {
            let socket = claim.as_ref()?.next(Duration::ZERO)?.socket;
            let to = os::remote_address(&socket)?.ip();
            let may_send = to == proved || limits.check_unverified(to).is_ok();
            (may_send && options.apply(&socket).is_ok()).then_some(socket)
        };
        Ok(probe::echo(socket, udp_socket).ok())
    }

    /// Only the address of the control connection has proved itself. Any other may be forged.
    fn check_destinations(&self, sockets: &[Arc<Socket>], proved: IpAddr) -> Result<(), Refusal> {
        let limits = &self.context.config.limits;
        let mut addresses = sockets.iter().filter_map(|socket| os::remote_address(socket));
        let unproved =
            addresses.find(|to| to.ip() != proved && limits.check_unverified(to.ip()).is_err());
        unproved.map_or(Ok(()), |to| Err(Refusal::OtherAddress(to.ip())))
    }
}

struct Accepted {
    sockets: Vec<Arc<Socket>>,
    /// What further streams come to.
    claim: Claim,
    token: Token,
}

/// A test that has got as far as the server's results.
struct Conclusion {
    results: Results,
    verdict: Result<(), Error>,
}

/// Checks the login, if the server needs one. Every failure takes the same time, which hides
/// its cause and slows guessing.
fn log_in(context: &Context, parameters: &mut Parameters) -> bool {
    const FAILURE_DELAY: Duration = Duration::from_millis(500);
    let Some(authority) = &context.config.auth else { return false };
    let began = Instant::now();
    parameters.plan.username =
        parameters.auth_token.as_ref().and_then(|token| authority.verify(token));
    if parameters.plan.username.is_none() {
        context.cancel.sleep(FAILURE_DELAY.saturating_sub(began.elapsed()));
    }
    parameters.plan.username.is_some()
}
