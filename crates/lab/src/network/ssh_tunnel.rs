//! A tunnel that ends TCP: `ssh -L`, from a port of the client's loopback to the server's.

use crate::{Host, Process, file_servers::Sshd};
use std::net::IpAddr;

pub(super) struct SshTunnel {
    pub port: u16,
    _ssh: Process,
    _sshd: Sshd,
}

impl SshTunnel {
    pub fn open(client: &Host, server: &Host, address: IpAddr, port: u16) -> Self {
        let sshd = Sshd::start(server, "");
        let forward = format!("127.0.0.1:{port}:127.0.0.1:{port}");
        let mut command = client.command(format!("ssh -N -L {forward} -F"));
        let ssh = Process::spawn(command.arg(sshd.client_config()).arg(address.to_string()));
        ssh.wait_for_tcp(port);
        Self { port, _ssh: ssh, _sshd: sshd }
    }
}
