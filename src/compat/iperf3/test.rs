//! A running test as iperf3 describes it, for both text and JSON.

use jiff::Timestamp;
use model::{Direction, Directions, Plan, Role, Started, StreamEnds, Transport};
use protocols::iperf3::Extras;
use std::{net::SocketAddr, path::Path};

/// The version whose output the drop-in follows, in the place where scripts look for it.
pub fn version() -> String {
    format!("iperf 3.21 ({})", model::PROGRAM)
}

pub struct Test {
    pub started: Started,
    pub time: Timestamp,
    pub details: Details,
}

#[derive(Debug, Clone, Default)]
pub struct Details {
    pub cookie: String,
    pub control_mss: Option<u32>,
    pub extras: Extras,
    pub local_congestion: Option<String>,
    pub remote_congestion: Option<String>,
}

impl Test {
    pub fn plan(&self) -> &Plan {
        &self.started.plan
    }

    pub fn is_server(&self) -> bool {
        self.started.role == Role::Server
    }

    pub fn is_bidir(&self) -> bool {
        self.plan().direction == Directions::Duplex
    }

    /// Whether this end is the sender.
    pub fn sends(&self, direction: Direction) -> bool {
        self.started.role.sends() == direction
    }

    /// The congestion control of the sender, then of the receiver.
    pub fn congestion(&self, direction: Direction) -> [Option<&str>; 2] {
        let names = [&self.details.local_congestion, &self.details.remote_congestion];
        let [local, remote] = names.map(|name| name.as_deref().filter(|_| self.is_tcp()));
        if self.sends(direction) { [local, remote] } else { [remote, local] }
    }

    pub fn protocol(&self) -> &'static str {
        if self.is_tcp() { Transport::Tcp.name() } else { self.plan().transport.name() }
    }

    /// To iperf3, Multipath TCP is TCP.
    pub fn is_tcp(&self) -> bool {
        self.plan().is_tcp()
    }

    pub fn stream_rate(&self) -> u64 {
        self.plan().rate_bits_per_second.unwrap_or(0) / u64::from(self.plan().streams.max(1))
    }

    pub fn duration_seconds(&self) -> u64 {
        self.plan().time.map_or(0, |time| time.as_secs_f64().ceil() as u64)
    }

    pub fn time_text(&self) -> String {
        self.time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
    }

    /// iperf3 3.12's client names its streams by their descriptors: 5, 7, 9.
    pub fn socket(&self, direction: Direction, index: usize) -> usize {
        let after_up = self.is_bidir() && direction == Direction::Down;
        5 + 2 * (index + if after_up { self.plan().streams as usize } else { 0 })
    }

    /// Each stream with its socket number.
    pub fn streams(&self) -> impl Iterator<Item = (usize, &StreamEnds)> {
        self.plan().direction.each().iter().flat_map(move |&direction| {
            let streams = self.started.streams.iter().filter(move |s| s.direction == direction);
            streams.enumerate().map(move |(index, stream)| (self.socket(direction, index), stream))
        })
    }

    /// The far end: as typed at the client, and by its address at the server.
    pub fn peer(&self) -> (String, u16) {
        match self.is_server() {
            true => host_and_port(self.started.remote_address),
            false => (self.started.target.host.clone(), self.started.target.port_or_default()),
        }
    }
}

pub fn host_and_port(address: Option<SocketAddr>) -> (String, u16) {
    address.map_or(("?".into(), 0), |address| {
        (address.ip().to_canonical().to_string(), address.port())
    })
}

/// The file of `-F`, beside which the summary sets the bytes moved.
pub struct DiskFile {
    pub name: String,
    pub size: u64,
}

impl DiskFile {
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self { name: path.display().to_string(), size: path.metadata().ok()?.len() })
    }

    pub fn percent(&self, bytes: u64) -> u64 {
        bytes.saturating_mul(100).checked_div(self.size).unwrap_or(100)
    }
}
