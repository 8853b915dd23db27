//! Drawn command lines: a seed draws one from an original's help, the original and the drop-in
//! each run it against the real program, and what they did is compared. `docs/lab.md` gives the
//! method.

mod batch;
mod difference;
mod facts;
mod help;
mod iperf2;
mod iperf3;
mod line;
mod nuttcp;
mod options;
mod trial;

pub use batch::{check, main};

use crate::{ports::Listener, random::Random};
use difference::Difference;
use line::Line;
use std::path::Path;

const PROGRAMS: [&Program; 3] = [&iperf3::PROGRAM, &iperf2::PROGRAM, &nuttcp::PROGRAM];

/// What the comparison must know of an original.
struct Program {
    /// Of the original, and of the drop-in's command.
    name: &'static str,
    version_flag: &'static str,
    /// Flags that the original takes but does not list, written as its help would.
    more_help: &'static str,
    /// For each flag that takes a value: the usual spellings, then `|` and the odd ones. `$OWN`,
    /// `$SERVER` and the same with a `6` are addresses, and `''` is the empty word.
    values: &'static [(&'static str, &'static str)],
    /// Flags whose value may be left out, and so must be attached.
    optional_values: &'static [&'static str],
    /// Flags of the help that only `complete` adds.
    not_drawn: &'static [&'static str],
    /// Flags that are drawn more often, since they change what most others do.
    frequent: &'static [&'static str],
    /// Adds the role, the host, and what keeps the test short.
    complete: fn(&mut Line, &mut Random),
    /// Writes the files that values name. Each run gets a copy of the folder.
    prepare: fn(&Path),
    /// The arguments of the real server for a client's line.
    server_for: fn(&Line) -> String,
    /// The arguments of the real client for a server that listens there.
    client_for: fn(&Line, Listener, &mut Random) -> String,
    /// A fact without what varies from run to run, or `None` if it is not compared.
    normalise: fn(&Line, &str) -> Option<String>,
    differences: &'static [Difference],
}
