//! SFTP, FTP and HTTP transfers, the route trace, and test servers started over SSH.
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
mod remote;
mod sftp;
mod share;
mod ssh;
mod tls;
mod trace;

pub use drive::transfer;
pub use error::Error;
pub use remote::{RemoteServer, start_server};
pub use ssh::{allow_socket_passing, pass_socket};
pub use trace::{TraceOptions, trace, trace_route};
