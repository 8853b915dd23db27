//! Reads runs from files as people really saved them. The format is told from the content.

mod documents;
mod iperf2;
mod iperf3;
mod own_csv;
mod table;
mod text;

pub use text::{ReadError, read_text};

use jiff::{Timestamp, tz::TimeZone};
use model::{Direction, Run};
use sha2::{Digest, Sha256};

/// What a file may leave unsaid.
#[derive(Debug, Clone)]
pub struct Hints {
    /// For times without an offset.
    pub zone: TimeZone,
    /// For runs without a time: when the file was written.
    pub written: Timestamp,
    /// iperf2's CSV: the server's port, the direction, and that no connections ran in parallel.
    pub server_port: Option<u16>,
    pub direction: Option<Direction>,
    pub separate: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    Run(Box<Run>),
    /// Something that the reader assumed or left out, at no loss of a result.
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

/// Hands `sink` everything in `text`, in the file's order. Text of no known format yields nothing.
pub fn parse(text: &str, hints: &Hints, sink: Sink) {
    if !own_csv::parse(text, hints, sink) {
        documents::parse(text, sink);
        iperf2::parse(text, hints, sink);
    }
}

/// An id that the same test gets at every import, from the text that identifies it.
fn derived_id(identity: &str) -> String {
    let digest = Sha256::digest(identity);
    digest[..7].iter().fold(String::from("i"), |id, byte| id + &format!("{byte:02x}"))
}

/// A run as a finding, unless it holds what no measurement can yield.
fn checked(line: usize, run: Result<Run, String>) -> Found {
    let sound = |figure: f64| figure.is_finite() && figure >= 0.0;
    let fault = |run: &Run| {
        let id_character = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        if !(1..=64).contains(&run.id.len())
            || !run.id.chars().all(id_character)
            || run.id == "last"
        {
            Some("its id is not 1 to 64 letters and digits")
        } else if run
            .flows()
            .any(|(_, f)| !sound(f.total.bits_per_second) || !sound(f.total.seconds))
        {
            Some("it has a negative or endless rate or time")
        } else if !(0..i64::MAX.into()).contains(&run.time.as_nanosecond()) {
            Some("its time is not from 1970 to 2262")
        } else {
            None
        }
    };
    match run.and_then(|run| fault(&run).map_or(Ok(run), |fault| Err(fault.into()))) {
        Ok(run) => Found::Run(Box::new(run)),
        Err(message) => Found::Unreadable { line, message },
    }
}
