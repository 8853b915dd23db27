//! Moves and counts bytes: stream threads, the pacer and the meters. It knows no protocol and
//! never prints.
//!
//! A session makes one [`Group`] for each direction at its end, adds streams to it, starts it,
//! polls it for intervals, and finishes it to get what this end counted.
//!
//! Internal to goodput: nothing here is a stable interface.

mod ack_thinning;
mod batching;
mod cancel;
mod counts;
mod datagram;
mod delay;
mod downsampled;
mod group;
mod histogram;
mod jitter;
mod job;
mod loss;
mod notify;
mod outcome;
mod pacer;
pub mod payload;
mod receive_bytes;
mod receive_datagrams;
mod round_robin;
mod round_trips;
mod sampler;
mod segments;
mod send_bytes;
mod send_datagrams;
mod send_frames;
mod source;
mod tail;
mod tcp_monitor;
mod timeline;
pub mod transactions;
mod transport;
mod worker;

pub use cancel::Cancel;
pub use datagram::{Datagram, DatagramReader, DatagramWriter, Sequence};
pub use delay::MAX_CLOCK_DRIFT;
pub use downsampled::Downsampled;
pub use group::{Group, StreamProgress};
pub use histogram::{Bins, Histogram};
pub use job::{Job, Origin};
use model::Work;
pub use notify::Notify;
pub use outcome::{CpuUse, Outcome};
pub use round_trips::RoundTrips;
pub use send_frames::{Frame, Frames};
pub use timeline::keep_interval;
pub use transport::{ByteStream, IO_TIMEOUT};
pub use worker::Worker;
