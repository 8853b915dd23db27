//! Repeats, sweeps, comparisons and reports, through the real binary.
#![cfg(target_os = "linux")]

mod compare;
#[cfg(feature = "history")]
mod metrics;
mod repeat;
#[cfg(feature = "history")]
mod report;
#[cfg(feature = "history")]
mod resume;
mod sweep;

use lab::{Goodput, GoodputServer};
use serde_json::Value;

/// A client, a server, and that server as a target.
fn pair() -> (Goodput, GoodputServer, String) {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    let target = format!("iperf3://127.0.0.1:{}", server.port);
    (goodput, server, target)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("not a number: {value}"))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
