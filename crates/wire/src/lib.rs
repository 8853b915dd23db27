//! The wire protocols as codecs and state machines. Nothing here touches a socket or a clock.
//!
//! Internal to goodput: nothing here is a stable interface.

pub mod ending;
pub mod http;
pub mod iperf2;
pub mod iperf3;
pub mod nuttcp;
mod recognize;
pub mod shared_channel;
pub mod websocket;

pub use recognize::{Opening, recognize};
