//! Passes on what the readers find, and says each thing that they assumed or left out once.

use super::{Found, NO_ID, Sink, is_id};
use model::{Run, text::printable, units::format_count};
use std::collections::{BTreeSet, HashMap};

/// What a reader had to decide for itself. It becomes a run's warning and the file's note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Assumption {
    FileTime,
    TimeAbove,
    LocalZone,
    Server,
    Direction,
    Basis,
    Streams,
    Udp,
    ReceivedBytes,
    RateOverBytes,
}

impl Assumption {
    /// The warning's code, its words, and the flag that says otherwise.
    fn describe(self) -> (&'static str, &'static str, Option<&'static str>) {
        match self {
            Self::FileTime => {
                ("import-time-unknown", "the test has no date, so it takes the file's", None)
            }
            Self::TimeAbove => (
                "import-time-assumed",
                "the test has no date, so it takes the last one above it in the file",
                None,
            ),
            Self::LocalZone => (
                "import-zone-assumed",
                "the time names no offset from UTC, so it is read in the importing host's zone",
                Some("TZ set"),
            ),
            Self::Server => (
                "import-server-unknown",
                "the file does not name the server, so the target is unknown.invalid",
                Some("--server HOST"),
            ),
            Self::Direction => (
                "import-direction-assumed",
                "the file does not say which way the data went, so it is taken as up",
                Some("--down"),
            ),
            Self::Basis => (
                "import-basis-unknown",
                "the file does not say which end counted; the bytes stand as the sender's",
                None,
            ),
            Self::Streams => (
                "import-streams-unknown",
                "the file has only the sum of the streams, which stands as one stream",
                None,
            ),
            Self::Udp => (
                "import-udp-assumed",
                "iperf 2.0 writes a UDP test without a server's report as if it were TCP; this \
                 one is taken for UDP, as it sent whole datagrams of 1470 bytes",
                None,
            ),
            Self::ReceivedBytes => (
                "import-received-derived",
                "this iperf3 gives only the bytes sent; those received are worked out from the \
                 datagrams not lost",
                None,
            ),
            Self::RateOverBytes => (
                "import-figures-differ",
                "the printed bytes are a few percent off the rate and time, and were worked out \
                 from those",
                None,
            ),
        }
    }
}

pub(super) struct Findings<'a> {
    sink: Sink<'a>,
    /// Each note's first line, and how often it applied.
    notes: HashMap<String, (usize, u64)>,
    left_out: BTreeSet<&'static str>,
    first_left_out: usize,
    not_begun: Vec<Found>,
}

impl<'a> Findings<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        let (notes, left_out, not_begun) = Default::default();
        Self { sink, notes, left_out, first_left_out: usize::MAX, not_begun }
    }

    pub fn pass_on(&mut self, found: Found) {
        (self.sink)(found);
    }

    /// Passes on a run, unless it holds what no measurement can yield.
    pub fn run(&mut self, line: usize, run: Result<Run, String>) {
        match run.and_then(|mut run| fault(&mut run).map_or(Ok(run), |fault| Err(fault.into()))) {
            Ok(run) => self.pass_on(Found::Run(Box::new(run))),
            Err(message) => self.unreadable(line, message),
        }
    }

    pub fn unreadable(&mut self, line: usize, message: impl Into<String>) {
        self.pass_on(Found::Unreadable { line, message: message.into() });
    }

    pub fn note(&mut self, line: usize, message: impl Into<String>) {
        let (first, count) = self.notes.entry(message.into()).or_insert((line, 0));
        (*first, *count) = (line.min(*first), *count + 1);
    }

    pub fn assume(&mut self, line: usize, run: &mut Run, assumption: Assumption) {
        let (code, message, flag) = assumption.describe();
        if run.warnings.iter().any(|warning| warning.code == code) {
            return;
        }
        run.warn(code, message);
        let remedy = flag.map(|flag| format!("; if need be, delete it and import it with {flag}"));
        self.note(line, format!("{message}{}", remedy.unwrap_or_default()));
    }

    /// Names a kind of figure that the file holds and a run has no place for.
    pub fn leave_out(&mut self, line: usize, figures: &'static str) {
        self.left_out.insert(figures);
        self.first_left_out = self.first_left_out.min(line);
    }

    pub fn not_begun(&mut self, line: usize, why: &str) {
        let message = format!("left out a test that never began: {}", printable(why, 200));
        self.not_begun.push(Found::Note { line, message });
    }

    /// Passes on the notes. True if some test never began.
    pub fn finish(mut self) -> bool {
        if !self.left_out.is_empty() {
            let message = format!("not stored: {}", Vec::from_iter(self.left_out).join("; "));
            (self.sink)(Found::Note { line: self.first_left_out, message });
        }
        let mut notes: Vec<_> = self.notes.drain().map(|(message, at)| (at, message)).collect();
        notes.sort();
        for ((line, count), mut message) in notes {
            message.extend((count > 1).then(|| format!(" ({} times)", format_count(count))));
            (self.sink)(Found::Note { line, message });
        }
        let any = !self.not_begun.is_empty();
        self.not_begun.into_iter().for_each(self.sink);
        any
    }
}

fn fault(run: &mut Run) -> Option<&'static str> {
    let sound = |figure: f64| figure.is_finite() && figure >= 0.0;
    if !is_id(&run.id) {
        Some(NO_ID)
    } else if run.flows().any(|(_, f)| !sound(f.total.bits_per_second) || !sound(f.total.seconds)) {
        Some("it has a negative or endless rate or time")
    } else if !(0..i64::MAX.into()).contains(&run.time.as_nanosecond()) {
        Some("its time is not from 1970 to 2262")
    } else if run.imported_from.is_some() && !can_be_read_back(run) {
        Some("it has a figure too large to keep")
    } else {
        None
    }
}

/// JSON has no infinity, which sums and quotients of a file's figures can reach. Intervals are
/// tried one by one, so that a long run is never held three times.
fn can_be_read_back(run: &mut Run) -> bool {
    fn round_trips<T: serde::Serialize + serde::de::DeserializeOwned + PartialEq>(it: &T) -> bool {
        let json = serde_json::to_string(it).unwrap_or_default();
        serde_json::from_str(&json).is_ok_and(|read: T| read == *it)
    }
    let mut intervals = [Vec::new(), Vec::new()];
    let swap = |run: &mut Run, intervals: &mut [Vec<_>; 2]| {
        let flows = [&mut run.up, &mut run.down].into_iter().flatten();
        flows.zip(intervals).for_each(|(flow, held)| std::mem::swap(&mut flow.intervals, held));
    };
    swap(run, &mut intervals);
    let is_sound = round_trips(run) && intervals.iter().flatten().all(round_trips);
    swap(run, &mut intervals);
    is_sound
}
