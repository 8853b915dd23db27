//! Finding the programs that tests need.

use std::{env, path::PathBuf, process::Command};

/// The path of a required program; panics with the package to install.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian leaves the sbin folders out of an ordinary user's PATH.
    let sbin = ["/usr/local/sbin", "/usr/sbin", "/sbin"].map(PathBuf::from);
    let mut places = env::split_paths(&path).chain(sbin).map(|folder| folder.join(name));
    match places.find(|place| place.is_file()) {
        Some(found) => found,
        None => panic!("this test needs {name}: run `sudo apt-get install {}`", package(name)),
    }
}

/// A command from a line of words, such as `"iperf3 -c 127.0.0.1"`. There is no quoting: add an
/// argument that holds a space with `arg`.
#[track_caller]
pub fn command(line: impl AsRef<str>) -> Command {
    let mut words = line.as_ref().split_whitespace();
    let mut command = Command::new(program(words.next().expect("an empty command line")));
    command.args(words);
    command
}

fn package(program: &str) -> &str {
    match program {
        "ip" | "tc" | "ss" | "nstat" => "iproute2",
        "nft" => "nftables",
        "nginx" => "nginx-light",
        "ping" => "iputils-ping",
        "sshd" => "openssh-server",
        "ssh" | "sftp" | "ssh-keygen" => "openssh-client",
        "unshare" | "nsenter" | "taskset" | "prlimit" | "setpriv" => "util-linux",
        other => other,
    }
}
