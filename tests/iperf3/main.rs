//! goodput against real iperf3, in both roles. `GOODPUT_TEST_IPERF3` names another iperf3 binary.
#![cfg(target_os = "linux")]

mod failures;
mod json;
mod login;
mod matrix;
mod path;
mod server;
mod support;
mod text;
