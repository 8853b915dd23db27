//! nuttcp sessions: its control lines and markers joined to the engine.

mod account;
mod client;
mod control;
mod datagrams;
mod exchange;
mod failure;
mod intervals;
mod native;
mod ports;
mod relay;
mod result;
mod server;
mod streams;

pub use account::{Account, opening_lines};
pub use client::{Client, Detail, Greeted};
pub use failure::Failure;
pub use native::run_client;
pub use result::{datagram_loss, result_line};
pub(crate) use server::serve_tcp;
