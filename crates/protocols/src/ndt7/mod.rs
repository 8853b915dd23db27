//! The server of ndt7, the test that browsers and NDT clients run over WebSocket.

mod channel;
mod measurement;

use crate::{
    http::{self, Request, Response},
    registry::Protocol,
    server::{Connection, Context, TestSlot},
};
use channel::Channel;
use engine::{ByteStream, Job, Outcome};
use model::{Basis, Direction, Directions, Flow, Plan, Run, Scheme, Work, units::parse_time};
use session::{Driver, Error, Peer, Refusal, RunBuilder};
use std::{
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};
use wire::{ending::UntilDone, websocket};

const SUBPROTOCOL: &str = "net.measurementlab.ndt.v7";
const ECHO_SUBPROTOCOL: &str = "goodput.echo";
/// The protocol's own length of a test.
const TIME: Duration = Duration::from_secs(10);

/// It begins with an HTTP request, so the server's pages take the connection and call [`serve`].
pub(crate) struct Ndt7;

impl Protocol for Ndt7 {
    fn scheme(&self) -> Scheme {
        Scheme::Http
    }

    fn accept(&self, context: &Arc<Context>, connection: &Connection) -> bool {
        let is_ours = connection.port_scheme == self.scheme();
        if is_ours {
            context.observer.http(context, connection);
        }
        is_ours
    }
}

/// Runs one direction. `conclude` gives what the last message adds to ndt7's own figures.
pub fn serve(
    context: &Context,
    connection: &Connection,
    request: &Request,
    direction: Direction,
    logged_in: bool,
    conclude: impl FnOnce(&Run) -> serde_json::Value,
) {
    let Connection { socket, local, remote, .. } = connection;
    let timeout = context.config.local.timeout;
    let refuse = |status, reason: &dyn std::fmt::Display| {
        http::respond(socket, &Response::text(status, reason), timeout)
    };
    let Some(opening) = websocket::accept(request, SUBPROTOCOL) else {
        return refuse(
            400,
            &format_args!("this address takes a WebSocket with the subprotocol {SUBPROTOCOL}"),
        );
    };
    let plan = plan(context, request, direction);
    // A client says nothing until it is answered, so anything readable is its leaving.
    let mut is_waiting = |_| matches!(os::wait::readable(socket, Duration::ZERO), Ok(false));
    let slot = match context.admit(*remote, &plan, logged_in, &mut is_waiting) {
        Ok(slot) => slot,
        Err(refusal @ Refusal::Authentication) => return refuse(401, &refusal),
        // A browser's script cannot read a refused handshake, but can read why a connection closed.
        Err(refusal) if request.header("origin").is_some() => {
            let _ = crate::write_all(&**socket, &opening.encode(), timeout);
            return Channel::new(socket.clone(), direction, timeout)
                .close(None, Some(&refusal.to_string()));
        }
        Err(refusal) => return refuse(503, &refusal),
    };
    if crate::write_all(&**socket, &opening.encode(), timeout).is_err() {
        return;
    }
    let mut watcher = context.watch();
    let mut builder = context.begin_run(Scheme::Http, &plan, *local, *remote, &mut *watcher);
    builder.run.target.path = request.path.clone();
    builder.run.client.program =
        Some(model::text::printable(request.parameter("client_name").unwrap_or("ndt7"), 60));
    let channel = Arc::new(Mutex::new(Channel::new(socket.clone(), direction, timeout)));
    if let Err(error) = measure(context, connection, &channel, &slot, &mut builder) {
        builder.fail(error);
    }
    if let Some((flow, latency)) = builder.run.up.as_mut().zip(crate::lock(&channel).latency()) {
        flow.latency = Some(latency);
    }
    slot.note_overlap(&mut builder.run);
    drop(slot);
    let run = builder.finish();
    channel
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .close(Some(conclude(&run)), run.error.as_deref());
}

fn plan(context: &Context, request: &Request, direction: Direction) -> Plan {
    let asked = request.parameter("duration").and_then(|text| parse_time(text).ok());
    let limits = &context.config.limits;
    let mut plan = Plan {
        direction: if direction == Direction::Up { Directions::Up } else { Directions::Down },
        // An ndt7 client cannot be asked to choose a shorter test, so the limit shortens it.
        time: Some(asked.unwrap_or(TIME).clamp(Plan::MIN_INTERVAL, TIME).min(limits.duration)),
        ..Plan::default()
    };
    context.config.localize(&mut plan);
    plan
}

fn measure(
    context: &Context,
    connection: &Connection,
    channel: &Arc<Mutex<Channel>>,
    slot: &TestSlot,
    builder: &mut RunBuilder,
) -> Result<(), Error> {
    let plan = builder.run.plan.clone();
    let direction = plan.direction.each()[0];
    let job = match direction {
        Direction::Down => Job::sending(direction, &plan),
        Direction::Up => Job { stop_at_time: true, ..Job::receiving(direction, &plan) },
    };
    let mut driver = Driver::new(builder, &context.cancel);
    driver.limiter = Some(slot.limiter());
    let channel = channel.clone();
    let run = move |worker: &mut engine::Worker| {
        channel.lock().unwrap_or_else(PoisonError::into_inner).run(worker)
    };
    driver.open(job).add_custom(1, Some(connection.socket.clone()), Basis::Acknowledged, run)?;
    driver.announce(&plan, [Some(connection.local), Some(connection.remote)]);
    driver.start();
    driver.run(&mut DataPhase(UntilDone::default()))?;
    match driver.take_stop_reason() {
        Some(error) if error.is_interrupted() => Err(Refusal::Stopping.into()),
        reason => reason.map_or(Ok(()), Err),
    }
}

/// The channel's own thread does all the talking.
struct DataPhase(UntilDone);

impl Peer for DataPhase {
    type Ending = UntilDone;

    fn ending(&mut self) -> &mut UntilDone {
        &mut self.0
    }

    fn send(&mut self, never: Infallible) -> Result<(), Error> {
        match never {}
    }

    fn finished(&mut self, work: Work, outcome: Outcome, builder: &mut RunBuilder) {
        let (run, side) = (&mut builder.run, Some(&outcome.side).filter(|side| side.bytes() > 0));
        let mut flow = match work {
            Work::Send => Flow::from_sides(side, None),
            Work::Receive => Flow::from_sides(None, side),
        };
        // Only what was acknowledged was counted.
        flow.iter_mut().for_each(|flow| flow.total.sent_bytes = None);
        *run.flow_mut(run.plan.direction.each()[0]) = flow;
        run.cut_short |=
            run.plan.time.is_some_and(|time| outcome.side.seconds < 0.8 * time.as_secs_f64());
    }
}

/// Answers each message with an empty one, so that a page can time round trips beside its test.
/// The connection stays among those that have asked for no test, and lasts at most a minute.
pub fn echo(context: &Context, connection: &Connection, request: &Request) {
    const MAX: Duration = Duration::from_secs(60);
    let (socket, timeout) = (&connection.socket, context.config.local.timeout);
    let Some(opening) = websocket::accept(request, ECHO_SUBPROTOCOL) else {
        return http::respond(
            socket,
            &Response::text(400, "this address takes a WebSocket"),
            timeout,
        );
    };
    let (began, mut reader, mut piece) = (Instant::now(), websocket::Reader::default(), [0; 256]);
    let _ = socket.set_tcp_nodelay(true);
    let mut answer = opening.encode();
    while crate::write_all(&**socket, &answer, timeout).is_ok() && began.elapsed() < MAX {
        answer = match socket
            .receive(&mut piece, true)
            .map(|length| (length, reader.feed(&piece[..length])))
        {
            Ok((1.., Ok(heard))) if !heard.closed && heard.payload_bytes == 0 => {
                websocket::frame(websocket::TEXT, &[]).repeat(heard.frames as usize)
            }
            Err(error) if os::is_retry(&error) => Vec::new(),
            _ => break,
        };
    }
    let _ = socket.send(&websocket::frame(websocket::CLOSE, &[]));
}
