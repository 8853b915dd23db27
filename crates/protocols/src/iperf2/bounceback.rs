//! `--bounceback`: each request is echoed before the next is sent, and the round trips are timed.

use super::{
    Timed,
    client::Client,
    stream_stats::{StreamStats, stamp_now},
};
use crate::lock;
use engine::{ByteStream, Job, Worker};
use model::Direction;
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

pub(super) fn ask(client: &mut Client, pace: Bounceback) -> Result<(), Error> {
    let (_, data_sockets) = client.open_sockets(Mode::Upload)?;
    let (session, extras) = (&mut client.session, client.extras);
    let plan = &session.run().plan;
    let request = Bounce {
        bytes: plan.length_bytes.unwrap_or(Bounceback::DEFAULT_BYTES),
        quick_ack: pace.quick_ack,
        clocks_synced: extras.trip_times,
        tos: plan.tos,
        hold: pace.hold,
        ..Bounce::default()
    };
    let job = Job::sending(Direction::Up, plan);
    session.open(job);
    session.expect_no_more();
    for data_socket in data_sockets {
        let exchange = move |worker: &mut Worker, socket: &Socket, stats: &StreamStats| {
            send_requests(worker, socket, stats, request, pace)
        };
        session.add_bounceback(data_socket, request, exchange)?;
    }
    session.run_to_end()
}

fn send_requests(
    worker: &mut Worker,
    socket: &Socket,
    stats: &StreamStats,
    mut request: Bounce,
    pace: Bounceback,
) -> io::Result<()> {
    let (mut buffer, bytes) = (wire::iperf2::filler(request.bytes as usize), request.bytes.into());
    worker.wait_for_start();
    let mut due = Instant::now();
    while worker.sleep_until(due) {
        request.id = request.id.wrapping_add(1);
        for _ in 0..pace.burst {
            if worker.should_stop() || worker.claim(bytes) == 0 {
                return Ok(());
            }
            request.client_sent = stamp_now();
            request.write(&mut buffer);
            let began = Instant::now();
            let deadline = began + request.hold + worker.job().timeout;
            if !send_all(socket, &buffer, deadline)? || !receive_all(socket, &mut buffer, deadline)?
            {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let (round_trip, back) = (began.elapsed(), stamp_now());
            let reply = Bounce::decode(&buffer).ok_or(io::ErrorKind::InvalidData)?;
            stats.add_delay(Timed::Bounce, round_trip.as_secs_f64());
            let mut extra = lock(&stats.extra);
            extra.echoed_bytes += bytes;
            if request.clocks_synced {
                extra.one_way[0].add(reply.server_received.seconds_since(request.client_sent));
                extra.one_way[1].add(back.seconds_since(reply.server_sent));
            }
            worker.count(bytes);
        }
        due = Instant::now().max(due + pace.period);
    }
    Ok(())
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
    let never = Instant::now() + model::units::MAX_TIME;
    while receive_all(socket, &mut buffer[..request_bytes as usize], never)? {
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
        if !send_all(socket, &buffer[..reply_bytes as usize], deadline)? {
            break;
        }
        lock(&stats.extra).echoed_bytes += u64::from(reply_bytes);
    }
    Ok(())
}

fn send_all(socket: &Socket, data: &[u8], deadline: Instant) -> io::Result<bool> {
    repeat(data.len(), deadline, |done| socket.send(&data[done..]))
}

fn receive_all(socket: &Socket, buffer: &mut [u8], deadline: Instant) -> io::Result<bool> {
    repeat(buffer.len(), deadline, |done| socket.receive(&mut buffer[done..], true))
}

/// Calls `step` until `length` bytes have moved. Returns false if the connection closes first.
fn repeat(
    length: usize,
    deadline: Instant,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<bool> {
    let mut done = 0;
    while done < length {
        match step(done) {
            Ok(0) => return Ok(false),
            Ok(moved) => done += moved,
            Err(error) if !os::is_retry(&error) => return Err(error),
            Err(_) if Instant::now() > deadline => return Err(io::ErrorKind::TimedOut.into()),
            Err(_) => {}
        }
    }
    Ok(true)
}
