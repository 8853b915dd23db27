//! The server's side of a test, step by step.

use super::{
    Detail, Error, control::Control, dial::hello_wait, probe, relay, terms::Terms, traffic::Traffic,
};
use crate::{
    Record,
    server::{ClaimKey, Connection, Context, Refusal, Ticket},
};
use engine::Cancel;
use model::{Request, Role, Scheme};
use os::{Socket, options::SocketOptions};
use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};
use wire::iperf3::{
    Cookie, ErrorCode, Message, Parameters, Results, State,
    datagram::REPLY,
    extension::{self, Note, StreamHello, Token},
};

/// Serves a control connection whose cookie has been read.
pub(crate) fn serve(context: &Arc<Context>, connection: Connection, cookie: Cookie) {
    let config = &context.config;
    // Fails only on a connection that has ended, which the first read shows.
    let _ = SocketOptions { no_delay: true, keepalive: config.keepalive, ..Default::default() }
        .apply(&connection.socket);
    let control = Control::new(
        connection.socket.clone(),
        Role::Server,
        config.limits.control_bytes,
        config.local.timeout,
        &context.cancel,
    );
    let control = match control {
        Ok(control) => control,
        Err(error) => {
            let _ = connection.socket.send(&Message::from(State::AccessDenied).encode());
            return context.refused(connection.remote, Error::Resources(error));
        }
    };
    let mut session = Session { context, connection, cookie, control, extended: false, echo: None };
    match session.admit() {
        Ok((Admitted::Test(parameters), ticket)) => session.run(&parameters, ticket),
        Ok((Admitted::Relay(request), ticket)) => {
            if let Err(error) = relay::run(context, &mut session.control, &request, &ticket) {
                session.refuse(&error);
            }
            drop(ticket);
            session.control.linger();
        }
        // Health checks and scanners leave like this.
        Err(
            Error::Closed { .. } | Error::Silent { .. } | Error::Lost { .. } | Error::Interrupted,
        ) => {}
        Err(error) => {
            if !matches!(error, Error::Limit(_)) {
                context.refused(session.connection.remote, &error);
            }
            session.refuse(&error);
            session.control.linger();
        }
    }
}

enum Admitted {
    Test(Box<Parameters>),
    Relay(Box<Request>),
}

struct Session<'a> {
    context: &'a Context,
    connection: Connection,
    cookie: Cookie,
    control: Control,
    extended: bool,
    echo: Option<probe::Running<()>>,
}

impl Session<'_> {
    fn admit(&mut self) -> Result<(Admitted, Ticket), Error> {
        const STEP: &str = "the test's parameters";
        const REPEAT_PLACE: Duration = Duration::from_secs(1);
        let (config, control) = (&self.context.config, &mut self.control);
        control.send(State::ParamExchange)?;
        let Message::Parameters(mut parameters) = control.expect(STEP, &mut drop)? else {
            return Err(control.silent(STEP));
        };
        self.extended = parameters.offer.is_some();
        let logged_in = log_in(self.context, &mut parameters);
        let plan = &mut parameters.plan;
        config.localize(plan);
        if plan.affinity.is_empty() {
            plan.affinity.extend(plan.server_affinity);
        }
        let relay = parameters.offer.as_ref().and_then(|offer| offer.relay.as_ref());
        let relay = relay.filter(|_| logged_in || config.auth.is_none());
        let relayed = relay.map(|relay| relay::permit(self.context, control, relay)).transpose()?;
        let plan = relayed.as_ref().map_or(&parameters.plan, |request| &request.plan);
        // A client that vanishes in the queue must not keep its place.
        let mut told: Option<(u32, Instant)> = None;
        let ticket =
            self.context.admit(self.connection.remote, plan, logged_in, &mut |position| {
                if told.is_none_or(|(place, at)| place != position || at.elapsed() >= REPEAT_PLACE)
                {
                    told = Some((position, Instant::now()));
                    control.probe(Some(control.timeout));
                    if self.extended && control.send(Note::Queued { position }).is_err() {
                        return false;
                    }
                }
                control.poll("its turn").is_ok()
            })?;
        if told.is_some() {
            control.probe(None);
        }
        Ok((
            relayed
                .map_or(Admitted::Test(parameters), |request| Admitted::Relay(Box::new(request))),
            ticket,
        ))
    }

    /// Tells the client why the test ends: goodput in words, iperf3 by the nearest of its codes.
    fn refuse(&mut self, error: &Error) {
        let code = match error {
            Error::Terminated(_) | Error::Closed { .. } | Error::Lost { .. } => return,
            _ if self.extended => {
                let reason = match error {
                    Error::Limit(_) | Error::Denied(_) => error.to_string(),
                    Error::Interrupted => Refusal::Stopping.to_string(),
                    _ => format!("the server ended the test: {error}"),
                };
                self.control.timeout = Duration::ZERO;
                let _ = self.control.send(Note::Refused { reason });
                return;
            }
            Error::Limit(Refusal::Streams(_)) => Some(ErrorCode::STREAM_COUNT),
            Error::Limit(Refusal::Duration(_)) => Some(ErrorCode::DURATION),
            Error::Limit(Refusal::Rate(_)) => Some(ErrorCode::RATE_LIMIT),
            Error::Limit(Refusal::Block(_)) => Some(ErrorCode::BLOCK_SIZE),
            Error::Limit(Refusal::Authentication) => Some(ErrorCode::AUTHENTICATION),
            Error::Limit(_) | Error::Resources(_) | Error::Interrupted => None,
            Error::Protocol { .. } => Some(ErrorCode::BAD_PARAMETERS),
            Error::Option(_) => Some(ErrorCode::CANNOT_LISTEN),
            Error::Stalled { .. } | Error::Silent { .. } => Some(ErrorCode::NO_DATA),
            _ => Some(ErrorCode::STREAM_SET_UP),
        };
        self.control.timeout = Duration::ZERO;
        // The client may be gone; the test is over either way.
        let _ = self.control.send(
            code.map_or(State::AccessDenied.into(), |code| Message::Error { code, errno: 0 }),
        );
    }

    fn run(&mut self, parameters: &Parameters, ticket: Ticket) {
        let config = &self.context.config;
        let mut parameters = parameters.clone();
        let asked_interval = parameters.plan.interval;
        if !self.extended || config.fixed_interval {
            parameters.plan.interval = config.local.interval;
        }
        let shares_intervals = self.extended && parameters.plan.interval == asked_interval;
        let terms = Terms {
            role: Role::Server,
            extended: self.extended,
            shares_intervals,
            shows_receiver: false,
        };
        let mut watcher = self.context.watch();
        let Connection { local, remote, .. } = self.connection;
        let mut record =
            self.context.record(Scheme::Iperf3, &parameters.plan, local, remote, &mut *watcher);
        let program = parameters.offer.as_ref().and_then(|offer| offer.program.clone());
        record.run.client.program = program.or(Some("iperf3".into()));
        let (cookie, extras) = (self.cookie.to_string(), parameters.extras.clone());
        record.watcher.iperf3(&Detail::Agreed {
            cookie,
            control_mss_bytes: self.control.mss_bytes(),
            extras,
        });

        let result = self.measure(terms, &parameters, &ticket, &mut record);
        ticket.note_overlap(&mut record.run);
        // The client's next test may come at once, and must not find this one still running.
        drop(ticket);
        match result {
            Ok(Ending { results, verdict }) => {
                let said = [Message::Results(Box::new(results)), State::DisplayResults.into()]
                    .map(|message| message.encode());
                if let Err(error) = self.control.send_bytes(&said.concat()).and(verdict) {
                    record.fail(error);
                }
            }
            Err(Error::Interrupted) if record.run.cut_short => {}
            Err(error) => {
                self.refuse(&error);
                record.fail(error);
            }
        }
        record.finish();
        self.control.linger();
    }

    fn measure(
        &mut self,
        terms: Terms,
        parameters: &Parameters,
        ticket: &Ticket,
        record: &mut Record,
    ) -> Result<Ending, Error> {
        const STEP: &str = "its results";
        let sockets = self.accept_streams(terms, parameters)?;
        let control = &mut self.control;
        // The sockets stay open to the end: iperf3 takes an early close for a failure.
        let mut traffic = Traffic::new(terms, parameters, sockets.clone(), control, Some(ticket))?;
        traffic.announce(record, &self.connection.socket);
        control.send_bytes(&[State::TestStart as u8, State::TestRunning as u8])?;
        let theirs = traffic.run(control, record, &self.context.cancel).and_then(|()| {
            control.send(State::ExchangeResults)?;
            match control.expect(STEP, &mut drop)? {
                Message::Results(results) => Ok(results),
                _ => Err(control.silent(STEP)),
            }
        });
        traffic.counted.record(
            Role::Server,
            &parameters.plan,
            theirs.as_deref().ok(),
            control.idle_round_trip(),
            record,
        );
        let theirs = theirs?;
        let mut results =
            traffic.counted.results(terms, record, Some(&theirs), ticket.overlapped());
        if parameters.extras.get_server_output {
            ticket.note_overlap(&mut record.run);
            results.server_output = record.watcher.server_output(&record.run);
        }
        Ok(Ending { results, verdict: traffic.verdict() })
    }

    /// Asks for the streams and collects them, in the order of their ids.
    fn accept_streams(
        &mut self,
        terms: Terms,
        parameters: &Parameters,
    ) -> Result<Vec<Arc<Socket>>, Error> {
        const STEP: &str = "its streams";
        let (plan, control) = (&parameters.plan, &mut self.control);
        let (port, from) = (self.connection.local.port(), self.connection.remote.ip());
        let token: Token = crate::random()?;
        let (key, patience) = match (plan.is_udp(), terms.extended) {
            (false, _) => (ClaimKey::Cookie(self.cookie), control.timeout),
            (true, true) => (ClaimKey::Token(token, from), control.timeout),
            (true, false) => (ClaimKey::Iperf3Udp { port, from }, hello_wait(control)),
        };
        let claim = self.context.claim(key).ok_or(Refusal::BusyAddress(1))?;
        let probe_cookie = Cookie::from_random(crate::random()?);
        let wants_probe = parameters.offer.as_ref().is_some_and(|offer| offer.probe);
        let mut probe_claim =
            wants_probe.then(|| self.context.claim(ClaimKey::Cookie(probe_cookie))).flatten();
        if terms.extended {
            control.send(Note::Welcome {
                probe: probe_claim.as_ref().map(|_| probe_cookie.to_string()),
                version: extension::VERSION,
                program: model::PROGRAM.into(),
                token,
                intervals: terms.shares_intervals,
            })?;
        }
        control.send(State::CreateStreams)?;

        // The client's SYN has already limited the MSS both ways.
        let options = SocketOptions { mss_bytes: None, ..SocketOptions::for_data(plan) };
        let wanted = plan.streams as usize * plan.direction.each().len();
        let mut sockets = BTreeMap::new();
        let mut deadline = Instant::now() + patience;
        while sockets.len() < wanted {
            // The probe comes before the streams, if it comes.
            let awaits_probe = probe_claim.is_some() && sockets.is_empty();
            if let Some(delivery) = probe_claim
                .as_ref()
                .filter(|_| awaits_probe)
                .and_then(|claim| claim.next(Cancel::CHECK_EVERY))
            {
                SocketOptions { tos: plan.tos, ..Default::default() }.apply(&delivery.socket)?;
                (self.echo, probe_claim) = (probe::echo(delivery.socket).ok(), None);
                deadline = Instant::now() + patience;
            } else if let Some(delivery) =
                claim.next(if awaits_probe { Duration::ZERO } else { Cancel::CHECK_EVERY })
            {
                let place = StreamHello::parse(&delivery.first)
                    .map_or(delivery.order, |hello| hello.index.into());
                options.apply(&delivery.socket)?;
                if plan.is_udp() {
                    // A lost answer is the client's to notice.
                    let _ = delivery.socket.send(&REPLY);
                }
                if sockets.insert(place, delivery.socket).is_none() {
                    deadline = Instant::now() + patience;
                }
            } else {
                control.poll(STEP)?;
            }
            if self.context.cancel.is_cancelled() {
                return Err(Error::Interrupted);
            } else if Instant::now() >= deadline {
                return Err(match plan.is_udp() {
                    true => Error::UdpSetUp { address: self.connection.remote, waited: patience },
                    false => Error::MissingStreams { opened: sockets.len(), wanted },
                });
            }
        }
        Ok(sockets.into_values().collect())
    }
}

/// A test that has got as far as the server's results.
struct Ending {
    results: Results,
    verdict: Result<(), Error>,
}

/// Checks the login, if the server needs one. Every failure takes the same time, which hides
/// its cause and slows guessing.
fn log_in(context: &Context, parameters: &mut Parameters) -> bool {
    const FAILURE_TAKES: Duration = Duration::from_millis(500);
    let Some(authority) = &context.config.auth else { return false };
    let began = Instant::now();
    parameters.plan.username =
        parameters.auth_token.as_ref().and_then(|token| authority.verify(token));
    if parameters.plan.username.is_none() {
        context.cancel.sleep(FAILURE_TAKES.saturating_sub(began.elapsed()));
    }
    parameters.plan.username.is_some()
}
