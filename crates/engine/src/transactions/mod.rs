//! The loops of request/response tests, for `Group::add_custom`. A client's group has a
//! [`Job::requesting`](crate::Job::requesting), and counts a request's bytes once it is answered.

mod connections;
mod datagrams;
mod pace;
mod spin;
mod stream;
mod timing;

pub use connections::{Tickets, request_by_connections};
pub use datagrams::{answer_datagrams, request_by_datagrams};
pub use pace::Pace;
pub use spin::Spin;
pub use stream::{receive_all, request_on_stream, send_all};

use std::{io, time::Duration};

/// Asked whenever a call has waited for [`crate::IO_TIMEOUT`].
pub type GiveUp<'a> = &'a dyn Fn() -> bool;

/// The sending half of a stream.
trait Requests: Send {
    /// Requests are numbered from 1. Returns false if it gave up.
    fn send(&mut self, number: u64, give_up: GiveUp) -> io::Result<bool>;
}

/// The receiving half.
trait Responses {
    /// The number of the next request that is answered for the first time, or `None` if it gave up.
    fn receive(&mut self, give_up: GiveUp) -> io::Result<Option<u64>>;

    /// Takes the time of the response that was just received.
    fn timed(&mut self, round_trip: Duration) -> io::Result<()>;

    /// Where requests can be lost, how long to wait for a response before going on without it.
    fn loss_timeout(&self) -> Option<Duration> {
        None
    }
}
