//! `goodput test`, `serve`, `selftest` and the library, through the real binary.

mod busy_servers;
mod command_line;
mod engine;
mod field;
mod latency;
mod library;
mod marks;
mod old_kernels;
mod requests;
mod server;
mod support;
mod third_party;
mod transports;
#[cfg(feature = "history")]
mod watch;
