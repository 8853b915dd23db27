//! The drop-in command lines.

pub mod iperf2;
pub mod iperf3;
pub mod nuttcp;
