//! The streams of a request/response test between two goodputs, at either end.

use crate::{lock, server::Claim};
use engine::{
    ByteStream, Cancel, Job, Origin, Worker,
    transactions::{self, GiveUp, Pace, Spin, Tickets, send_all},
};
use model::{Basis, Direction, Plan, Side, Transactions};
use os::{
    Socket,
    connect::{ConnectError, Dialer},
    options::SocketOptions,
};
use session::{Driver, Error};
use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use wire::iperf3::{Cookie, extension::StreamHello};

fn sizes(plan: &Plan) -> [usize; 2] {
    plan.transaction_bytes().map(|bytes| bytes as usize)
}

fn filler(plan: &Plan, length: usize) -> Vec<u8> {
    engine::payload::bytes(plan.payload)[..length].to_vec()
}

/// A connection carries one request, so a schedule needs as many streams as it has connections
/// open at once, with room for a path that gets slower.
pub(super) fn streams_for_schedule(plan: &Plan, round_trip: Duration) -> u32 {
    const HEADROOM: f64 = 4.0;
    let transaction = 2 * round_trip + Duration::from_millis(1);
    let needed = plan.per_second.unwrap_or(0.0) * transaction.as_secs_f64() * HEADROOM;
    (needed.ceil() as u32).clamp(plan.streams, Plan::MAX_STREAMS)
}

type Loop = Box<dyn FnOnce(&mut Worker) -> io::Result<()> + Send>;

/// Gives each of the plan's streams a thread. `sockets` is empty where connections come and go.
fn add(
    driver: &mut Driver,
    job: Job,
    sockets: &[Arc<Socket>],
    mut body: impl FnMut(usize) -> Loop,
) -> Result<(), Error> {
    let (streams, group) = (job.streams as usize, driver.open(job));
    let add_one = |index: usize| {
        let socket = sockets.get(index).cloned();
        if let Some(socket) = &socket {
            socket.prepare()?;
            // Datagrams have no such option.
            let _ = socket.set_tcp_nodelay(true);
        }
        group.add_custom(wire::iperf3::stream_id(index), socket, Basis::Acknowledged, body(index))
    };
    (0..streams).try_for_each(add_one).map_err(Error::cannot("set up the test"))
}

pub(super) fn request_on(
    driver: &mut Driver,
    plan: &Plan,
    sockets: &[Arc<Socket>],
    round_trip: Duration,
) -> Result<(), Error> {
    let (pace, sizes, udp) = (Pace::of(plan), sizes(plan), plan.is_udp());
    add(driver, Job::requesting(plan), sockets, |index| {
        let (socket, messages) = (sockets[index].clone(), (filler(plan, sizes[0]), sizes[1]));
        Box::new(move |worker| match udp {
            true => transactions::request_by_datagrams(worker, &socket, pace, sizes, round_trip),
            false => transactions::request_on_stream(
                worker,
                &*socket,
                pace,
                messages,
                |_, _| {},
                |_, _| Ok(()),
            ),
        })
    })
}

/// Each connection begins with the test's cookie, in one write with its request.
pub(super) fn request_by_connections(
    driver: &mut Driver,
    plan: &Plan,
    address: SocketAddr,
    cookie: Cookie,
) -> Result<(), Error> {
    let (pace, [request_bytes, response_bytes]) = (Pace::of(plan), sizes(plan));
    let tickets = Arc::new(Tickets::default());
    let mut dialer = Dialer::for_stream(plan, 0);
    (dialer.options.no_delay, dialer.timeout) = (true, plan.max_outage());
    add(driver, Job::requesting(plan), &[], |_| {
        let (tickets, dialer) = (tickets.clone(), dialer.clone());
        let connect = move |give_up: GiveUp| match dialer.connect(address, give_up) {
            Ok(socket) => Ok(Some(socket)),
            Err(ConnectError::Stopped) => Ok(None),
            Err(error) => Err(io::Error::other(error)),
        };
        let request = filler(plan, request_bytes);
        Box::new(move |worker| {
            let messages = (cookie.as_bytes(), request, response_bytes);
            transactions::request_by_connections(worker, pace, &tickets, messages, connect)
        })
    })
}

fn answering(plan: &Plan) -> Job {
    Job { origin: Origin::FirstData, ..Job::receiving(Direction::Up, plan) }
}

/// Counts the longer of the two, which is what the server's limit is on. False if it gave up.
fn answer(
    worker: &mut Worker,
    socket: &Socket,
    (request, response): &mut (Vec<u8>, Vec<u8>),
    deadline: Option<Instant>,
    spin: &mut Spin,
) -> io::Result<bool> {
    let give_up = || worker.should_stop() || deadline.is_some_and(|at| Instant::now() > at);
    let answered =
        spin.receive_all(socket, request, &give_up)? && send_all(socket, response, &give_up)?;
    spin.report(worker);
    if answered {
        worker.count(request.len().max(response.len()) as u64);
    }
    Ok(answered)
}

fn messages(plan: &Plan) -> (Vec<u8>, Vec<u8>) {
    let [request_bytes, response_bytes] = sizes(plan);
    (vec![0; request_bytes], filler(plan, response_bytes))
}

pub(super) fn answer_on(
    driver: &mut Driver,
    plan: &Plan,
    sockets: &[Arc<Socket>],
) -> Result<(), Error> {
    let (sizes, udp) = (sizes(plan), plan.is_udp());
    add(driver, answering(plan), sockets, |index| {
        let (socket, mut messages) = (sockets[index].clone(), messages(plan));
        Box::new(move |worker| {
            if udp {
                let is_set_up = |datagram: &[u8]| StreamHello::parse(datagram).is_some();
                return transactions::answer_datagrams(worker, &socket, sizes, is_set_up);
            }
            let mut spin = Spin::of(worker);
            while !worker.should_stop() {
                match answer(worker, &socket, &mut messages, None, &mut spin) {
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                    answered => _ = answered?,
                }
            }
            Ok(())
        })
    })
}

/// Answers the connections that come to `claim`. One that fails is the client's to report.
pub(super) fn answer_connections(
    driver: &mut Driver,
    plan: &Plan,
    claim: Claim,
) -> Result<(), Error> {
    let claim = Arc::new(Mutex::new(claim));
    let options =
        SocketOptions { mss_bytes: None, no_delay: true, ..SocketOptions::for_serving(plan) };
    add(driver, answering(plan), &[], |_| {
        let (claim, options, mut messages) = (claim.clone(), options.clone(), messages(plan));
        Box::new(move |worker| {
            loop {
                let free = lock(&claim);
                if worker.should_stop() {
                    return Ok(());
                }
                let Some(delivery) = free.next(Cancel::CHECK_EVERY) else { continue };
                drop(free);
                let deadline = Instant::now() + worker.job().max_outage;
                if options.apply(&delivery.socket).is_ok() && delivery.socket.prepare().is_ok() {
                    let _ = answer(
                        worker,
                        &delivery.socket,
                        &mut messages,
                        Some(deadline),
                        &mut Spin::never(),
                    );
                }
                delivery.socket.finish_sending();
            }
        })
    })
}

/// What a server knows of the transactions that it answered.
pub(super) fn answered(side: &Side, plan: &Plan) -> Option<Transactions> {
    let [request_bytes, response_bytes] = plan.transaction_bytes();
    let count = side.bytes() / u64::from(request_bytes.max(response_bytes));
    (side.seconds > 0.0).then(|| Transactions::new(count, side.seconds, None))
}
