//! File transfers against real `sshd`, `vsftpd` and `nginx`, and route traces in the lab.
#![cfg(all(target_os = "linux", feature = "agentless"))]

mod every_protocol;
mod field;
mod ftp;
mod http;
mod remote;
mod sftp;
mod support;
mod trace;
