//! The least that a program can do for the same work: one system call after another, with no
//! header, clock or count but the total. What it reaches is the kernel's ceiling.

use crate::{
    Pair,
    contender::{Contender, Sample},
};
use lab::Host;
use os::{Socket, udp_receive::BatchReceiver, udp_send::BatchSender, zero_copy};
use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

const PAUSE: Duration = Duration::from_micros(50);

/// Repeats both steps, each on its host's core. `counter` makes the server's, which gives what it achieved.
fn rate<Count: FnMut() -> usize>(
    pair: &Pair,
    seconds: u32,
    mut drive: impl FnMut() + Send,
    counter: impl FnOnce() -> Count + Send,
) -> Sample {
    let pin = |host: &Host| {
        host.core().into_iter().for_each(|core| os::cpu::pin_thread(core).expect("pinning"));
        os::timer::minimize_slack();
    };
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            pin(&pair.client);
            while !is_over.load(Relaxed) {
                drive();
            }
        });
        let counter = scope.spawn(|| {
            pin(&pair.server);
            let (mut count, began, mut total) = (counter(), Instant::now(), 0);
            while began.elapsed().as_secs() < seconds.into() {
                total += count();
            }
            is_over.store(true, Relaxed);
            Sample { rate: total as f64 / began.elapsed().as_secs_f64(), cpu_seconds: None }
        });
        counter.join().expect("the loop's count")
    })
}

fn connection(pair: &Pair) -> [TcpStream; 2] {
    let listener = pair.server.tcp_listener((pair.server.ipv4(), 0));
    let near = pair.client.tcp_connect(listener.local_addr().expect("an address"));
    [near, listener.accept().expect("a connection").0]
}

pub fn tcp(pair: &Pair) -> Contender<'_> {
    // Eight full packets.
    const BYTES: usize = 8 * 45 * 1448;
    Contender::new("minimal loop".into(), |seconds| {
        let [near, far] = connection(pair).map(Socket::from);
        near.set_write_timeout(Some(Duration::from_millis(20))).expect("a timeout");
        let source = zero_copy::SendSource::new(&vec![7; BYTES]).expect("pipes");
        let (mut feed, mut offset) = (source.feed().expect("a pipe"), 0);
        let send = || offset = (offset + feed.send(&near, offset, BYTES).unwrap_or(0)) % BYTES;
        Ok(rate(pair, seconds, send, || {
            || {
                thread::sleep(PAUSE);
                8 * zero_copy::discard(&far, 1 << 26, false).unwrap_or(0)
            }
        }))
    })
}

pub fn udp(bytes: u32, pair: &Pair) -> Contender<'_> {
    Contender::new("minimal loop".into(), move |seconds| {
        let (near, far) = (
            pair.client.udp_socket((pair.client.ipv4(), 0)),
            pair.server.udp_socket((pair.server.ipv4(), 0)),
        );
        near.connect(far.local_addr().expect("an address")).expect("connecting");
        let [near, far] = [near, far].map(Socket::from);
        os::udp_receive::enlarge_buffer(&far);
        let mut sender = BatchSender::new(&near, bytes as usize, true);
        let batch = vec![7; sender.capacity() * bytes as usize];
        Ok(rate(
            pair,
            seconds,
            || drop(sender.send(&batch)),
            || {
                let mut receiver = BatchReceiver::new(&far, 16, Some(1 << 19));
                move || {
                    if !receiver.was_full() {
                        thread::sleep(PAUSE);
                    }
                    receiver
                        .receive(false)
                        .map_or(0, |()| receiver.messages().map(|message| 8 * message.length).sum())
                }
            },
        ))
    })
}

pub fn round_trips(pair: &Pair) -> Contender<'_> {
    Contender::new("minimal loop".into(), |seconds| {
        let [near, far] = connection(pair);
        for end in [&near, &far] {
            end.set_nodelay(true).and(end.set_nonblocking(true)).expect("socket options");
        }
        let echo = |mut end: &TcpStream| {
            end.read(&mut [0; 64]).and_then(|_| end.write(&[7; 14])).map_or(0, |_| 1)
        };
        (&near).write_all(&[7; 14]).expect("the first request");
        Ok(rate(pair, seconds, || _ = echo(&near), || || echo(&far)))
    })
}
