//! Situations in which other tools hang or give a wrong number, each with its right result.
//!
//! Cases 10 and 11 are also unit tests of the meters, 16 is in `tests/iperf3` for the drop-in,
//! and 19 is in `tests/iperf2`.

mod counting;
mod ending;
mod files;
mod hosts;
mod iperf2_and_nuttcp;
mod nat;
mod pacing;
mod peers;
mod replacing;
mod serving;
mod sessions;
mod settings;
mod waiting;
