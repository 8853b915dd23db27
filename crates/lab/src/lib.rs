//! Network namespaces and peers for tests and benchmarks.
//!
//! Internal to goodput: nothing here is a stable interface. Whatever goes wrong is a panic that
//! says why, since every caller is a test. `docs/lab.md` is the guide.
#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_types, reason = "the lab is not built for MIPS")]

pub mod bench;
mod browser;
mod check;
pub mod command_lines;
pub mod comparison;
pub mod file_servers;
mod host;
mod network;
mod peers;
mod ports;
mod process;
mod program;
pub mod random;
mod sys;
mod usage;

pub use browser::Browser;
pub use check::{TIMEOUT, assert_near, wait_for, wait_until};
pub use host::Host;
pub use model::Direction;
pub use network::{
    Arrival, BurstLoss, Capture, Cluster, Counter, DATAGRAMS, Ecn, Lab, Outage, PlantedFault,
    Queue, Reorder, SETUP_DATAGRAMS, Scenario, Shape, Trouble, Tunnel, VaryingRate, Way,
};
pub use peers::{Goodput, GoodputServer, Server};
pub use ports::{free_port, free_ports, wait_for_tcp, wait_for_udp};
pub use process::{Output, Process, Signal, run, run_within};
pub use program::{command, program};
pub use sys::old_kernel::{
    without_congestion_controls, without_new_socket_options, without_sendfile,
};
pub use usage::Usage;
