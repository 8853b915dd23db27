//! SFTP, FTP and HTTP transfers, and the system's `ssh` as a transport.
//!
//! A protocol turns a `job::Job` into logged-in channels; `session` runs them on the engine's
//! threads, each through a `stream::TransferStream` that paces and counts; the result goes into the `Run`.
//!
//! Internal to goodput: nothing here is a stable interface.

mod ca_file;
mod connection;
mod credentials;
mod data_phase;
mod drive;
mod errors;
mod ftp;
mod http;
mod job;
mod netrc;
mod output;
mod sftp;
mod share;
mod ssh;
mod stream;
mod tls;

pub use connection::{Connection, ReadOutcome};
pub use credentials::{PasswordSources, user_without_password};
pub use drive::transfer;
pub use errors::unless_cancelled;
pub use job::Dialer;
pub use sftp::direct_host;
pub use ssh::{Launcher, Remote, Ssh, allow_socket_passing, pass_socket};

use session::Error;
