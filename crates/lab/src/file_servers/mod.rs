//! Real file servers for tests and benchmarks: `sshd`, `vsftpd` and `nginx`.
//!
//! Each runs as [`USER`] in user and mount namespaces of its own. So it behaves the same whoever
//! starts it, file permissions bind it, and its account exists nowhere else.

mod any;
mod ftp;
mod http;
mod site;
mod ssh;

pub use any::{FileServer, SCHEMES};
pub use ftp::Vsftpd;
pub use http::Nginx;
pub use site::Site;
pub use ssh::Sshd;

/// The account for SFTP and HTTP.
pub const USER: &str = "tester";
/// The password for FTP and HTTP.
pub const PASSWORD: &str = "correct-horse";
