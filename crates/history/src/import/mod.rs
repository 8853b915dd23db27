//! Reads runs from files as people really saved them. The format is told from the content.

mod builder;
mod documents;
mod findings;
mod iperf2_csv;
mod iperf3_json;
mod log;
mod own_csv;
mod table;
mod text;
mod tree_size;

pub use text::{ReadError, read_text};

use findings::Findings;
use jiff::{Timestamp, tz::TimeZone};
use model::{Direction, Run, Scheme, Target, diagnosis::Diagnosis, mesh::Mesh, watch::Watch};
use sha2::{Digest, Sha256};
use std::net::IpAddr;

/// What a file may leave unsaid.
#[derive(Debug, Clone)]
pub struct Hints {
    /// For times without an offset.
    pub zone: TimeZone,
    /// For runs without a time: when the file was written.
    pub written: Timestamp,
    /// For tests that name no server.
    pub server: Option<Target>,
    /// Tells a connection's server from its client.
    pub server_port: Option<u16>,
    /// For tests that do not show which way the data went.
    pub direction: Option<Direction>,
    /// No iperf2 connections ran in parallel.
    pub separate: bool,
}

impl Hints {
    pub fn new(zone: TimeZone, written: Timestamp) -> Self {
        Self { zone, written, server: None, server_port: None, direction: None, separate: false }
    }

    /// Orders the two ends of a connection: the greater is more likely the server.
    fn server_likeness(&self, port: u16, scheme: Scheme) -> [bool; 4] {
        /// Most systems take clients' ports from here up.
        const FIRST_EPHEMERAL_PORT: u16 = 32_768;
        let (named, usual) = (Some(port) == self.server_port, port == scheme.default_port());
        [port != 0, named, usual, port < FIRST_EPHEMERAL_PORT]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    Run(Box<Run>),
    Diagnosis(Box<Diagnosis>),
    Watch(Box<Watch>),
    Mesh(Box<Mesh>),
    /// Something that the reader assumed or left out.
    Note {
        line: usize,
        message: String,
    },
    /// A result that could not be read.
    Unreadable {
        line: usize,
        message: String,
    },
}

type Sink<'a> = &'a mut dyn FnMut(Found);

/// Hands `sink` everything in `text`. True if the format is known even without a result:
/// goodput's own CSV by its heading, or a log of tests that never began.
pub fn parse(text: &str, hints: &Hints, sink: Sink) -> bool {
    let mut findings = Findings::new(sink);
    let is_own_csv = own_csv::parse(text, hints, &mut findings);
    if !is_own_csv {
        let documents = documents::parse(text, &mut findings);
        iperf2_csv::parse(text, hints, &mut findings);
        log::parse(text, &documents, hints, &mut findings);
    }
    findings.finish() || is_own_csv
}

/// An id that the same test gets at every import, from the text that identifies it.
fn derived_id(identity: &str) -> String {
    let digest = Sha256::digest(identity);
    digest[..7].iter().fold(String::from("i"), |id, byte| id + &format!("{byte:02x}"))
}

const NO_ID: &str = "its id is not 1 to 64 letters and digits";

fn is_id(id: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    (1..=64).contains(&id.len()) && id.chars().all(allowed) && id != "last"
}

/// An address as iperf prints it, perhaps with `%` and an interface.
fn ip_address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Reading the target back proves that the stored record will open.
fn target(scheme: Scheme, host: &str, port: u16) -> Option<Target> {
    let mut target = Target::new(scheme, host, port);
    target.port.take_if(|port| [0, scheme.default_port()].contains(port));
    target.to_string().parse().ok()
}
