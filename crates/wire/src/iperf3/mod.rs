//! The iperf3 protocol, and goodput's extension of it (`docs/extension.md`).

mod cookie;
pub mod datagram;
mod drain;
mod ending;
pub mod extension;
mod json;
pub mod login;
mod machine;
mod message;
mod parameters;
mod results;
mod wake_up;
pub mod watch;

pub use cookie::Cookie;
pub use drain::Drain;
pub use ending::{Ending, Output, READING_GRACE, explanation_wait, silence};
pub use machine::{Machine, ProtocolError};
pub use message::{ErrorCode, Message, State};
pub use parameters::{Extras, Parameters};
pub use results::{Results, ServerOutput, StreamResults};

/// The id of the stream opened in this place, counted from 0. iperf3 skips 2.
pub fn stream_id(index: usize) -> u32 {
    if index == 0 { 1 } else { index as u32 + 2 }
}
