//! The wire protocols as codecs and state machines.
//!
//! Internal to goodput: nothing here is a stable interface.

pub mod iperf2;
pub mod nuttcp;
