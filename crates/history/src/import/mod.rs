//! Reads runs from files as people really saved them. The format is told from the content.

mod documents;
mod iperf2;
mod iperf3;
mod own_csv;
mod table;
mod text;
mod tree_size;

pub use text::{ReadError, read_text};

use jiff::{Timestamp, tz::TimeZone};
use model::{Direction, Run, diagnosis::Diagnosis};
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
    Diagnosis(Box<Diagnosis>),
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

/// Hands `sink` everything in `text`. Text of no known format yields nothing. True for
/// goodput's own CSV, which is known by its heading even when it has no rows.
pub fn parse(text: &str, hints: &Hints, sink: Sink) -> bool {
    let is_own_csv = own_csv::parse(text, hints, sink);
    if !is_own_csv {
        documents::parse(text, sink);
        iperf2::parse(text, hints, sink);
    }
    is_own_csv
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

/// JSON has no infinity, which sums and quotients of a file's figures can reach.
fn round_trips(run: &Run) -> bool {
    let record = serde_json::to_string(run).unwrap_or_default();
    serde_json::from_str(&record).is_ok_and(|read: Run| read == *run)
}

/// A run as a finding, unless it holds what no measurement can yield.
fn checked(line: usize, run: Result<Run, String>) -> Found {
    let sound = |figure: f64| figure.is_finite() && figure >= 0.0;
    let fault = |run: &Run| {
        if !is_id(&run.id) {
            Some(NO_ID)
        } else if run
            .flows()
            .any(|(_, f)| !sound(f.total.bits_per_second) || !sound(f.total.seconds))
        {
            Some("it has a negative or endless rate or time")
        } else if !(0..i64::MAX.into()).contains(&run.time.as_nanosecond()) {
            Some("its time is not from 1970 to 2262")
        } else if run.imported_from.is_some() && !round_trips(run) {
            Some("it has a figure too large to keep")
        } else {
            None
        }
    };
    match run.and_then(|run| fault(&run).map_or(Ok(run), |fault| Err(fault.into()))) {
        Ok(run) => Found::Run(Box::new(run)),
        Err(message) => Found::Unreadable { line, message },
    }
}
