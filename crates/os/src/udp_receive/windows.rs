use super::{MAX_MESSAGE_BYTES, Message};
use crate::{
    Socket,
    cpu::{self, CpuTime},
    winsock::{
        message::{self, Metadata},
        receive_queue::Batch,
    },
};
use std::io;

/// Windows counts its drops for the whole host only.
pub fn dropped(_: &Socket) -> Option<u32> {
    None
}

/// Some drivers coalesce without saying how long the datagrams were (quinn issue 2041). So
/// coalescing starts only once two datagrams in a row have shown the stream's length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Coalescing {
    Off,
    Learning { last_length: usize },
    On { length: usize },
}

impl Coalescing {
    fn after(self, metadata: &Metadata) -> Self {
        match self {
            Self::Learning { last_length: length } if length == metadata.segment => {
                Self::On { length }
            }
            Self::Learning { .. } => Self::Learning { last_length: metadata.segment },
            settled => settled,
        }
    }

    fn segment_of(self, metadata: &Metadata) -> usize {
        match self {
            Self::On { length } if metadata.segment.is_multiple_of(length) => length,
            _ => metadata.segment,
        }
    }
}

pub struct BatchReceiver<'a> {
    socket: &'a Socket,
    batch: Batch,
    coalescing: Coalescing,
    /// On a shared port: its cost when this began, and the messages taken from it since.
    demux_cost_before: Option<(u64, CpuTime)>,
    taken: u64,
}

impl<'a> BatchReceiver<'a> {
    pub fn new(socket: &'a Socket, _keep_bytes: usize, coalesce_bytes: Option<usize>) -> Self {
        let coalescing = match coalesce_bytes.is_some() && message::can_coalesce(socket) {
            true => Coalescing::Learning { last_length: 0 },
            false => Coalescing::Off,
        };
        let demux_cost_before = socket.shared().and_then(|shared| shared.port.demux_cost());
        Self { socket, batch: Batch::default(), coalescing, demux_cost_before, taken: 0 }
    }

    pub fn is_coalescing(&self) -> bool {
        self.coalescing != Coalescing::Off
    }

    /// A shared port stamps arrivals as they come, so its reader may pause. Any other must not.
    pub fn was_full(&self) -> bool {
        self.socket.shared().is_none()
    }

    pub fn receive(&mut self, wait: bool) -> io::Result<()> {
        let (socket, batch) = (self.socket, &mut self.batch);
        batch.headers.clear();
        let read = socket.reading(wait, || {
            if let Some(shared) = socket.shared() {
                shared.queue.take_all(batch);
            } else {
                batch.data.resize(MAX_MESSAGE_BYTES, 0);
                batch.headers.push_back(message::receive(socket, batch.data.make_contiguous())?);
            }
            if batch.headers.is_empty() { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
        });
        read?.ok_or(io::ErrorKind::WouldBlock)?;
        batch.data.make_contiguous();
        self.taken += batch.headers.len() as u64;
        if let Coalescing::Learning { .. } = self.coalescing {
            self.coalescing = batch.headers.iter().fold(self.coalescing, Coalescing::after);
            self.switch_coalescing(true);
        }
        Ok(())
    }

    fn switch_coalescing(&self, on: bool) {
        match (self.coalescing, self.socket.shared()) {
            (Coalescing::On { .. }, Some(shared)) => shared.port.want_coalescing(on),
            (Coalescing::On { .. }, None) => message::coalesce(self.socket, on),
            _ => {}
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        let mut rest = self.batch.data.as_slices().0;
        self.batch.headers.iter().map(move |metadata| {
            let data;
            (data, rest) = rest.split_at(metadata.length);
            let segment = self.coalescing.segment_of(metadata);
            Message { data, length: metadata.length, segment, arrival: metadata.arrival, tos: None }
        })
    }
}

impl Drop for BatchReceiver<'_> {
    fn drop(&mut self) {
        self.switch_coalescing(false);
        // The port's thread did the reading, which is most of what this stream cost.
        let demux_cost = self.socket.shared().and_then(|shared| shared.port.demux_cost());
        if let Some(((count_then, then), (message_count, now))) =
            self.demux_cost_before.zip(demux_cost)
        {
            let share = (self.taken as f64 / (message_count - count_then).max(1) as f64).min(1.0);
            let CpuTime { user, system } = now - then;
            cpu::charge_thread(CpuTime {
                user: user.mul_f64(share),
                system: system.mul_f64(share),
            });
        }
    }
}

#[cfg(test)]
#[test]
fn a_batch_that_a_driver_did_not_label_is_cut_at_the_streams_length() {
    let (from, arrival) = (([127, 0, 0, 1], 1).into(), std::time::Instant::now());
    let lone = |length| Metadata { length, segment: length, from, to: None, arrival };
    let start = Coalescing::Learning { last_length: 0 };
    let learnt = [4, 1448, 1448].map(lone).iter().fold(start, Coalescing::after);
    assert_eq!(
        [3 * 1448, 1448, 4, 2000].map(|n| learnt.segment_of(&lone(n))),
        [1448, 1448, 4, 2000]
    );
    assert_eq!(Coalescing::Off.segment_of(&lone(3 * 1448)), 3 * 1448);
}
