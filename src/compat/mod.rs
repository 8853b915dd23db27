//! The drop-in command lines. Each exposes `main(args)` and a `TABLE` of its flags.

mod flags;
mod format;
pub mod iperf2;
pub mod iperf3;
mod manual;
pub mod nuttcp;
mod output;
#[cfg(test)]
mod page;
mod values;
