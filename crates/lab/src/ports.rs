//! Ports that no other test will use, and listeners seen without connecting to them.
//!
//! Both come from the kernel's socket tables: a trial bind could leak into a child that another
//! thread is just forking, and a trial connection would use up a one-off server.

use crate::wait_until;
use std::{
    collections::HashSet,
    fs,
    ops::Range,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    sync::Mutex,
};

/// Below the ports that Linux picks for outgoing connections, which start at 32768.
const PORTS: Range<u16> = 10_000..32_000;
/// Room for nuttcp's control port and 128 data ports.
const BLOCK: u16 = 160;
const TCP_LISTEN: u8 = 0x0a;
const UDP_UNCONNECTED: u8 = 0x07;

/// A port that is free for TCP and UDP, and that no test in any process is given again while this
/// process lives.
pub fn free_port() -> u16 {
    free_ports(1)
}

/// The first of `count` such ports in a row.
pub fn free_ports(count: u16) -> u16 {
    static UNUSED: Mutex<Range<u16>> = Mutex::new(0..0);
    assert!((1..=BLOCK).contains(&count), "ask for 1 to {BLOCK} ports in a row");
    let busy: HashSet<u16> = ["tcp", "udp"]
        .into_iter()
        .flat_map(|table| sockets(std::process::id(), table))
        .map(|(port, _)| port)
        .collect();
    let mut unused = UNUSED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    loop {
        if unused.len() < count.into() {
            *unused = claim_block();
        }
        let first = unused.start;
        unused.start += count;
        if !(first..unused.start).any(|port| busy.contains(&port)) {
            return first;
        }
    }
}

/// A block belongs to whoever holds an abstract socket name, which the kernel frees on exit.
fn claim_block() -> Range<u16> {
    let blocks = PORTS.len() as u32 / u32::from(BLOCK);
    let claim = |attempt: u32| {
        let start = PORTS.start + ((std::process::id() + attempt) % blocks) as u16 * BLOCK;
        let name = SocketAddr::from_abstract_name(format!("goodput-lab-ports-{start}")).ok()?;
        std::mem::forget(UnixDatagram::bind_addr(&name).ok()?);
        Some(start..start + BLOCK)
    };
    (0..blocks).find_map(claim).expect("other tests hold every block of ports")
}

/// Waits until something on this host listens on the port. See also `Process::wait_for_tcp`.
#[track_caller]
pub fn wait_for_tcp(port: u16) {
    wait_until(&format!("a listener on TCP port {port}"), || tcp_listens(std::process::id(), port));
}

#[track_caller]
pub fn wait_for_udp(port: u16) {
    wait_until(&format!("a listener on UDP port {port}"), || udp_listens(std::process::id(), port));
}

pub(crate) fn tcp_listens(process: u32, port: u16) -> bool {
    sockets(process, "tcp").contains(&(port, TCP_LISTEN))
}

pub(crate) fn udp_listens(process: u32, port: u16) -> bool {
    sockets(process, "udp").contains(&(port, UDP_UNCONNECTED))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Listener {
    pub udp: bool,
    pub port: u16,
}

/// All that listens in a process's network namespace.
pub(crate) fn listeners(process: u32) -> Vec<Listener> {
    let of = |table, listening| {
        let open =
            sockets(process, table).into_iter().filter(move |(_, state)| *state == listening);
        open.map(move |(port, _)| Listener { udp: table == "udp", port })
    };
    of("tcp", TCP_LISTEN).chain(of("udp", UDP_UNCONNECTED)).collect()
}

/// The local port and state of each IPv4 and IPv6 socket in a process's network namespace.
fn sockets(process: u32, table: &str) -> Vec<(u16, u8)> {
    let read = |suffix| fs::read_to_string(format!("/proc/{process}/net/{table}{suffix}"));
    let text = read("").unwrap_or_default() + &read("6").unwrap_or_default();
    let entry = |line: &str| {
        let mut fields = line.split_whitespace();
        let port = u16::from_str_radix(fields.nth(1)?.split_once(':')?.1, 16).ok()?;
        Some((port, u8::from_str_radix(fields.nth(1)?, 16).ok()?))
    };
    text.lines().filter_map(entry).collect()
}
