//! A datagram for each request and each response. Both begin with the request's number, low byte
//! first, in as many bytes as the shorter of them has, up to 8.

use super::{GiveUp, Pace, Requests, Responses};
use crate::{
    IO_TIMEOUT, Sequence, Worker,
    loss::{Arrival, LossMeter},
    payload,
    receive_datagrams::is_icmp,
};
use os::Socket;
use portable_atomic::AtomicU64;
use std::{io, sync::atomic::Ordering, time::Duration};

fn number_bytes([request, response]: [usize; 2]) -> usize {
    request.min(response).min(8)
}

fn filler(worker: &Worker, length: usize) -> Vec<u8> {
    payload::bytes(worker.job().payload)[..length].to_vec()
}

/// An ICMP error is about an earlier datagram, and a full queue on this host is one more loss.
fn send(socket: &Socket, datagram: &[u8]) -> io::Result<()> {
    match socket.send(datagram).or_else(|_| socket.send(datagram)) {
        Err(error) if !os::is_retry(&error) && !is_icmp(&error) => Err(error),
        _ => Ok(()),
    }
}

/// Waits for a datagram that fills all but the last byte of `buffer`. False if it gave up.
fn receive(socket: &Socket, buffer: &mut [u8], give_up: GiveUp) -> io::Result<bool> {
    loop {
        match os::zero_copy::read_waiting(socket, buffer, true) {
            Ok(length) if length + 1 == buffer.len() => return Ok(true),
            Err(error) if !os::is_retry(&error) && !is_icmp(&error) => return Err(error),
            _ if give_up() => return Ok(false),
            _ => {}
        }
    }
}

struct Half<'a> {
    socket: &'a Socket,
    buffer: Vec<u8>,
    number_bytes: usize,
    last_sent: &'a AtomicU64,
}

impl Requests for Half<'_> {
    fn send(&mut self, number: u64, _: GiveUp) -> io::Result<bool> {
        self.buffer[..self.number_bytes]
            .copy_from_slice(&number.to_le_bytes()[..self.number_bytes]);
        self.last_sent.store(number, Ordering::Release);
        send(self.socket, &self.buffer).map(|()| true)
    }
}

struct Matcher<'a> {
    half: Half<'a>,
    seen: LossMeter,
    smoothed: Duration,
}

impl Responses for Matcher<'_> {
    fn receive(&mut self, give_up: GiveUp) -> io::Result<Option<u64>> {
        let Half { socket, buffer, number_bytes, last_sent } = &mut self.half;
        while receive(socket, buffer, give_up)? {
            let mut low = [0; 8];
            low[..*number_bytes].copy_from_slice(&buffer[..*number_bytes]);
            // The latest request that has these low bytes.
            let last = last_sent.load(Ordering::Acquire);
            let back =
                last.wrapping_sub(u64::from_le_bytes(low)) & (u64::MAX >> (64 - 8 * *number_bytes));
            if back < last && self.seen.record(Sequence::Wide(last - back)) != Arrival::Duplicate {
                return Ok(Some(last - back));
            } else if give_up() {
                break;
            }
        }
        Ok(None)
    }

    fn timed(&mut self, round_trip: Duration) -> io::Result<()> {
        self.smoothed = (self.smoothed * 7 + round_trip) / 8;
        Ok(())
    }

    fn loss_timeout(&self) -> Option<Duration> {
        Some(IO_TIMEOUT.max(3 * self.smoothed))
    }
}

/// `round_trip` is what to expect until one has been timed.
pub fn request_by_datagrams(
    worker: &mut Worker,
    socket: &Socket,
    pace: Pace,
    sizes: [usize; 2],
    round_trip: Duration,
) -> io::Result<()> {
    os::udp_receive::enlarge_buffer(socket);
    let last_sent = &AtomicU64::new(0);
    let half = |buffer| Half { socket, buffer, number_bytes: number_bytes(sizes), last_sent };
    let responses =
        Matcher { half: half(vec![0; sizes[1] + 1]), seen: LossMeter::new(), smoothed: round_trip };
    pace.run(worker, sizes[0], half(filler(worker, sizes[0])), responses)
}

/// Counts the longer of a request and its response, which is what a server's limit is on.
/// `is_set_up` tells a stream's own set-up datagrams from requests.
pub fn answer_datagrams(
    worker: &mut Worker,
    socket: &Socket,
    sizes: [usize; 2],
    is_set_up: fn(&[u8]) -> bool,
) -> io::Result<()> {
    os::udp_receive::enlarge_buffer(socket);
    let (mut request, mut response) = (vec![0; sizes[0] + 1], filler(worker, sizes[1]));
    let number = ..number_bytes(sizes);
    while !worker.should_stop() && receive(socket, &mut request, &|| worker.should_stop())? {
        if !is_set_up(&request) {
            response[number].copy_from_slice(&request[number]);
            send(socket, &response)?;
            worker.count(sizes[0].max(sizes[1]) as u64);
        }
    }
    Ok(())
}
