//! iperf2's requests and responses, for the drop-in's `--bounceback` and for `--rr`.

use super::{
    Timed,
    client::Client,
    stream_stats::{StreamStats, stamp_now},
};
use crate::lock;
use engine::{
    Job, Worker,
    transactions::{Pace, Spin, request_on_stream, send_all},
};
use os::Socket;
use session::Error;
use std::{
    io,
    time::{Duration, Instant},
};
use wire::iperf2::{Bounce, Mode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounceback {
    /// Requests in each period.
    pub burst: u32,
    pub period: Duration,
    /// How long the server waits before each reply.
    pub hold: Duration,
    pub quick_ack: bool,
}

impl Bounceback {
    pub const DEFAULT_BYTES: u32 = 100;
}

/// `options` are the drop-in's. Without them the plan gives the sizes and the pace.
pub(super) fn ask(client: &mut Client, options: Option<Bounceback>) -> Result<(), Error> {
    let (_, data_sockets) = client.open_sockets(Mode::Upload)?;
    let (session, extras) = (&mut client.session, client.extras);
    let plan = &session.run().plan;
    let [bytes, reply_bytes] = match options {
        Some(_) => [plan.length_bytes.unwrap_or(Bounceback::DEFAULT_BYTES); 2],
        None => plan.transaction_bytes(),
    };
    let request = Bounce {
        bytes,
        reply_bytes: (reply_bytes != bytes).then_some(reply_bytes),
        quick_ack: options.is_some_and(|options| options.quick_ack),
        clocks_synced: extras.trip_times,
        tos: plan.tos,
        hold: options.map(|options| options.hold).unwrap_or_default(),
        ..Bounce::default()
    };
    let bursts =
        |options: Bounceback| Pace::Bursts { count: options.burst, period: options.period };
    let (pace, mut job) = (options.map_or(Pace::of(plan), bursts), Job::requesting(plan));
    (job.timeout, job.max_outage) = (job.timeout + request.hold, job.max_outage + request.hold);
    session.open(job);
    session.expect_no_more();
    for data_socket in data_sockets {
        let exchange = move |worker: &mut Worker, socket: &Socket, stats: &StreamStats| {
            send_requests(worker, socket, options.and(Some(stats)), request, pace)
        };
        session.add_bounceback(data_socket, request, exchange)?;
    }
    let result = session.run_to_end();
    let count = session.run().transactions.as_ref().map_or(0, |all| all.count);
    match result {
        Err(error) if error.is_interrupted() || options.is_some() => Err(error),
        // Its replies are as long as the requests, so one that is shorter never ends, and one
        // that is longer spoils the next.
        _ if request.reply_bytes.is_some() && count < 2 && (result.is_err() || count == 0) => {
            Err(Error::unsupported(
                "the server sent no responses of that size; iperf before 2.2 needs --response to \
                 equal --request",
            ))
        }
        result => result,
    }
}

/// `stats` takes what only the drop-in prints.
fn send_requests(
    worker: &mut Worker,
    socket: &Socket,
    stats: Option<&StreamStats>,
    request: Bounce,
    pace: Pace,
) -> io::Result<()> {
    let burst = if let Pace::Bursts { count, .. } = pace { count.max(1).into() } else { 1 };
    let mark = |buffer: &mut [u8], number: u64| {
        Bounce { id: number.div_ceil(burst) as u32, client_sent: stamp_now(), ..request }
            .write(buffer)
    };
    let check = |buffer: &[u8], round_trip: Duration| {
        let reply = Bounce::decode(buffer).ok_or(io::ErrorKind::InvalidData)?;
        let Some(stats) = stats else { return Ok(()) };
        let back = stamp_now();
        stats.add_delay(Timed::Bounce, round_trip.as_secs_f64());
        let mut extra = lock(&stats.extra);
        extra.echoed_bytes += buffer.len() as u64;
        if request.clocks_synced {
            extra.one_way[0].add(reply.server_received.seconds_since(reply.client_sent));
            extra.one_way[1].add(back.seconds_since(reply.server_sent));
        }
        Ok(())
    };
    let reply_bytes = request.reply_bytes.unwrap_or(request.bytes) as usize;
    let messages = (wire::iperf2::filler(request.bytes as usize), reply_bytes);
    request_on_stream(worker, socket, pace, messages, mark, check)
}

/// Echoes requests like `first`, which is still in the socket.
pub(super) fn echo(
    worker: &mut Worker,
    socket: &Socket,
    stats: &StreamStats,
    first: Bounce,
) -> io::Result<()> {
    let (request_bytes, reply_bytes) = (first.bytes, first.reply_bytes.unwrap_or(first.bytes));
    let mut buffer = wire::iperf2::filler(request_bytes.max(reply_bytes) as usize);
    // The session notices a client that has gone silent, and shuts the socket.
    let mut spin = Spin::of(worker);
    loop {
        spin.report(worker);
        match spin.receive_all(socket, &mut buffer[..request_bytes as usize], &|| false) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            received => received?,
        };
        let received = stamp_now();
        let Some(request) = Bounce::decode(&buffer).filter(|request| !request.stop) else { break };
        worker.count(request_bytes.into());
        if first.quick_ack {
            os::tcp_queue::acknowledge_now(socket);
        }
        if !worker.sleep_until(Instant::now() + first.hold) || !worker.pace(reply_bytes.into()) {
            break;
        }
        Bounce { server_received: received, server_sent: stamp_now(), ..request }
            .write(&mut buffer);
        let deadline = Instant::now() + worker.job().timeout;
        if !send_all(socket, &buffer[..reply_bytes as usize], &|| Instant::now() > deadline)? {
            return Err(io::ErrorKind::TimedOut.into());
        }
        lock(&stats.extra).echoed_bytes += u64::from(reply_bytes);
    }
    Ok(())
}
