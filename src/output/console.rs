//! Standard output, which takes results, and standard error, which takes progress and warnings.

use super::Output;
use model::Warning;
use serde::Serialize;
use std::{
    collections::BTreeSet,
    fmt::Display,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

static PRINTED: AtomicBool = AtomicBool::new(false);

/// Writes a line to standard output. A failure is kept for [`Output::failure`].
pub fn say(line: impl Display) {
    PRINTED.store(true, Ordering::Relaxed);
    Output::stdout().write(&format!("{line}\n"));
}

pub fn has_printed() -> bool {
    PRINTED.load(Ordering::Relaxed)
}

/// Whether standard output has stopped taking what is written.
pub fn has_failed() -> bool {
    let stdout = Output::stdout();
    stdout.is_closed() || stdout.failure().is_some()
}

/// Writes a line to standard error, whose own failure there is nowhere to report.
pub fn note(line: impl Display) {
    Output::stderr().write(&format!("{line}\n"));
}

/// A message is its cause and then, after a semicolon, a hint. This leaves out a hint that has
/// passed here before.
pub fn hint_once(message: &str) -> &str {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    match message.split_once("; ") {
        Some((cause, hint)) if GIVEN.lock().is_ok_and(|mut given| !given.insert(hint.into())) => {
            cause
        }
        _ => message,
    }
}

/// The same for each line.
pub fn hints_once(text: &str) -> String {
    Vec::from_iter(text.trim_end().lines().map(hint_once)).join("\n")
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn warn_all<'a>(warnings: impl IntoIterator<Item = &'a Warning>) {
    warnings.into_iter().for_each(|warning| warn(&warning.message));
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
