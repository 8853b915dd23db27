//! Standard output, which takes results, and standard error, which takes progress and warnings.

use model::Run;
use serde::Serialize;
use std::{
    fmt::Display,
    io::{self, Write},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

/// Why standard output stopped taking what was written, once it has.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

static PRINTED: AtomicBool = AtomicBool::new(false);

/// Writes a line to standard output. A failure is kept for [`output_error`].
pub fn say(line: impl Display) {
    PRINTED.store(true, Ordering::Relaxed);
    let mut out = io::stdout().lock();
    if let Err(error) = out.write_all(format!("{line}\n").as_bytes()).and_then(|()| out.flush()) {
        OUTPUT_ERROR.get_or_init(|| error);
    }
}

pub fn has_printed() -> bool {
    PRINTED.load(Ordering::Relaxed)
}

pub fn output_error() -> Option<&'static io::Error> {
    OUTPUT_ERROR.get()
}

/// Writes a line to standard error, whose own failure there is nowhere to report.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn print_warnings(run: &Run) {
    run.warnings.iter().for_each(|warning| warn(&warning.message));
}

/// Only a path that is not UTF-8 cannot be written, and that is reported in its place.
fn or_error(json: serde_json::Result<String>) -> String {
    json.unwrap_or_else(|error| serde_json::json!({"error": error.to_string()}).to_string())
}

pub fn json_line(value: &impl Serialize) -> String {
    or_error(serde_json::to_string(value))
}

/// Prints the one document of `--json`.
pub fn print_json(value: &impl Serialize) {
    say(or_error(serde_json::to_string_pretty(value)));
}
