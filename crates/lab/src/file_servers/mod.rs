//! Real file servers for tests and benchmarks: `sshd`, `vsftpd` and `nginx`.
//!
//! Each runs as [`USER`] in user and mount namespaces of its own. So it behaves the same whoever
//! starts it, file permissions bind it, and its account exists nowhere else.

mod ftp;
mod http;
mod site;
mod ssh;

pub use ftp::Vsftpd;
pub use http::Nginx;
pub use site::Site;
pub use ssh::Sshd;

/// The one account on every server.
pub const USER: &str = "tester";
/// Its password for FTP and HTTP.
pub const PASSWORD: &str = "correct-horse";
