//! SFTP, FTP and HTTP transfers, and the route trace.
//!
//! A protocol turns a `job::Job` into logged-in streams; `drive` runs them on the engine's
//! threads, each in a `lane::Lane` that paces and counts; the result goes into the `Run`.
//!
//! Internal to goodput: nothing here is a stable interface.

mod connection;
mod credentials;
mod drive;
mod error;
mod ftp;
mod http;
mod job;
mod lane;
mod output;
mod sftp;
mod share;
mod tls;
mod trace;

pub use drive::transfer;
pub use error::Error;
pub use sftp::{allow_socket_passing, pass_socket};
pub use trace::{TraceOptions, trace, trace_route};
