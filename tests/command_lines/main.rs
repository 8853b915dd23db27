//! Drawn command lines, run by each installed original and by its drop-in. `docs/lab.md` has the
//! method, and the command that runs thousands.
#![cfg(target_os = "linux")]

use lab::command_lines::check;

#[test]
fn iperf3_differs_only_as_listed() {
    check(&lab::goodput!(), "iperf3", 0..24);
}

#[test]
fn iperf_differs_only_as_listed() {
    check(&lab::goodput!(), "iperf", 0..16);
}

#[test]
fn nuttcp_differs_only_as_listed() {
    check(&lab::goodput!(), "nuttcp", 0..16);
}
