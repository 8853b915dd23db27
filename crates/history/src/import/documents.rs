//! Finds JSON documents among other text, and tells goodput's from iperf3's.

use super::{
    Findings, Found, NO_ID,
    iperf3_json::{self, Document},
    is_id,
    tree_size::TreeSize,
};
use model::{Run, diagnosis::Diagnosis, mesh::Mesh, watch::Watch};
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};
use std::ops::Range;

/// How the documents that hold results begin. Other text with a brace is not worth a warning.
const FIRST_KEYS: [&str; 3] = ["\"start\"", "\"event\"", "\"schema\""];
const SUM_KEYS: [&str; 3] = ["sum", "sum_sent", "sum_received"];
const DAMAGED: &str = "this iperf3 result has a wrong value";
const WITHOUT_START: &str = "left out figures of iperf3's that lack the start of their test";

/// Gives the places of the documents that were recognised, in order.
pub(super) fn parse(text: &str, findings: &mut Findings) -> Vec<Range<usize>> {
    let mut reader = Reader { findings, line: 1, events: None, held: (0, 0) };
    let mut recognised = Vec::new();
    let (mut at, mut counted) = (0, 0);
    // The end of what parsed of a damaged document; its parts are no documents of their own.
    let mut damaged_until = 0;
    while let Some(offset) = text[at..].find('{') {
        at += offset;
        reader.line += text[counted..at].matches('\n').count();
        counted = at;
        let mut documents = Deserializer::from_str(&text[at..]).into_iter();
        match documents.next() {
            Some(Ok(size)) => {
                let document = &text[at..][..documents.byte_offset()];
                recognised.extend(reader.read(document, size).then_some(at..at + document.len()));
                at += document.len();
            }
            Some(Err(error)) => {
                let inside = text[at + 1..].trim_start();
                let unindented = text[..at].ends_with('\n');
                let ours = FIRST_KEYS.iter().any(|key| inside.starts_with(key));
                if ours && (reader.line > damaged_until || unindented) {
                    damaged_until = reader.line + error.line() - 1;
                    let message: String = match error.is_eof() {
                        true => "the JSON that starts here is cut off".into(),
                        false => {
                            format!("the JSON that starts here breaks off in line {damaged_until}")
                        }
                    };
                    reader.findings.unreadable(reader.line, message);
                }
                at += 1;
            }
            None => break,
        }
    }
    reader.finish_events();
    recognised
}

struct Reader<'a, 'b> {
    findings: &'a mut Findings<'b>,
    line: usize,
    /// The test whose `--json-stream` events are being read: its line, and the document that
    /// `-J` would have written.
    events: Option<(usize, Document)>,
    /// The bytes of those events, as trees and as text.
    held: (u64, u64),
}

/// Each method that takes JSON says whether it was, or held, a result.
impl Reader<'_, '_> {
    fn read(&mut self, document: &str, size: TreeSize) -> bool {
        if self.events.is_none() {
            self.held = (0, 0);
        }
        let held = (self.held.0 + size.0, self.held.1 + document.len() as u64);
        if !TreeSize(held.0).is_allowed_for(held.1) {
            let line = self.events.take().map_or(self.line, |(line, _)| line);
            let message = "the JSON that starts here has too many values to read as one result";
            self.findings.unreadable(line, message);
            return true;
        }
        let test = serde_json::from_str(document).ok();
        if let Some(test) = test.filter(|test: &Document| test.start["test_start"].is_object()) {
            return self.take_iperf3(Ok(test));
        }
        match serde_json::from_str::<Value>(document) {
            Ok(value) => {
                if value.get("event").is_some() {
                    self.held = held;
                }
                self.take(value)
            }
            Err(error) => {
                self.findings.unreadable(self.line, error.to_string());
                true
            }
        }
    }

    fn take(&mut self, mut value: Value) -> bool {
        let has_figures = value.get("intervals").is_some() || value["end"]["streams"].is_array();
        if value["start"].is_object() && has_figures {
            self.take_iperf3(serde_json::from_value(value))
        } else if value.get("schema").is_some() && value.get("target").is_some() {
            self.take_own(value);
            true
        } else if value.get("schema").is_some()
            && value["targets"].is_array()
            && value["events"].is_array()
        {
            self.take_watch(value);
            true
        } else if value.get("schema").is_some()
            && value["hosts"].is_array()
            && value["pairs"].is_array()
        {
            self.take_mesh(value);
            true
        } else if let Some(event @ ("start" | "interval" | "end" | "error")) =
            value["event"].as_str()
        {
            let event = event.to_owned();
            self.take_event(&event, value["data"].take());
            true
        } else if SUM_KEYS.iter().any(|key| value[key].get("bytes").is_some()) {
            self.findings.note(self.line, WITHOUT_START);
            true
        } else {
            // A study, goodput's last event, or a script's wrapper around a result.
            let inner = match value {
                Value::Array(items) => items,
                Value::Object(members) => members.into_values().collect(),
                _ => Vec::new(),
            };
            inner.into_iter().map(|value| self.take(value)).filter(|taken| *taken).count() > 0
        }
    }

    fn take_iperf3(&mut self, test: serde_json::Result<Document>) -> bool {
        self.finish_events();
        match test {
            Ok(test) => iperf3_json::read(self.line, &test, self.findings),
            Err(error) => self.findings.unreadable(self.line, format!("{DAMAGED}: {error}")),
        }
        true
    }

    fn take_event(&mut self, event: &str, data: Value) {
        match (event, &mut self.events) {
            // goodput's own events have no `data`.
            _ if data.is_null() => {}
            ("start", _) => {
                self.finish_events();
                self.events = Some((self.line, Document::starting_with(data)));
            }
            ("interval", Some((_, test))) => match serde_json::from_value(data) {
                Ok(report) => test.intervals.push(report),
                Err(error) => self.findings.unreadable(self.line, format!("{DAMAGED}: {error}")),
            },
            ("error", Some((_, test))) => test.error = data,
            ("end", Some((_, test))) => {
                test.end = data;
                self.finish_events();
            }
            ("error", None) => {
                self.findings.not_begun(self.line, data.as_str().unwrap_or_default())
            }
            _ if data.get("streams").is_some() => self.findings.note(self.line, WITHOUT_START),
            _ => {}
        }
    }

    fn finish_events(&mut self) {
        if let Some((line, test)) = self.events.take() {
            iperf3_json::read(line, &test, self.findings);
        }
    }

    fn take_watch(&mut self, value: Value) {
        let is_whole = |watch: &Watch| (1..=Watch::MAX_TARGETS).contains(&watch.targets.len());
        match read_own::<Watch>(value, Watch::SCHEMA) {
            Ok(watch) if !is_id(&watch.id) => self.findings.unreadable(self.line, NO_ID),
            Ok(watch) if is_whole(&watch) => self.findings.pass_on(Found::Watch(Box::new(watch))),
            Ok(_) => self.findings.unreadable(self.line, "this watch has no target, or too many"),
            Err(message) => self.findings.unreadable(self.line, message),
        }
    }

    fn take_mesh(&mut self, value: Value) {
        let is_whole = |mesh: &Mesh| {
            let is_plain = mesh.hosts.iter().all(|host| !host.contains(char::is_control));
            (2..=Mesh::MAX_HOSTS).contains(&mesh.hosts.len()) && is_plain && mesh.ends().is_some()
        };
        match read_own::<Mesh>(value, Mesh::SCHEMA) {
            Ok(mesh) if !is_id(&mesh.id) => self.findings.unreadable(self.line, NO_ID),
            Ok(mesh) if is_whole(&mesh) => self.findings.pass_on(Found::Mesh(Box::new(mesh))),
            Ok(_) => self
                .findings
                .unreadable(self.line, "this mesh's hosts and pairs do not fit together"),
            Err(message) => self.findings.unreadable(self.line, message),
        }
    }

    fn take_own(&mut self, value: Value) {
        if value.get("experiments").is_none() {
            return self.findings.run(self.line, read_own(value, Run::SCHEMA));
        }
        match read_own::<Diagnosis>(value, Diagnosis::SCHEMA) {
            Ok(diagnosis) if is_id(&diagnosis.id) => {
                self.findings.pass_on(Found::Diagnosis(Box::new(diagnosis)));
            }
            Ok(_) => self.findings.unreadable(self.line, NO_ID),
            Err(message) => self.findings.unreadable(self.line, message),
        }
    }
}

fn read_own<T: DeserializeOwned>(value: Value, known_schema: u32) -> Result<T, String> {
    if value["schema"].as_u64().is_some_and(|schema| schema > known_schema.into()) {
        return Err("this record is from a newer goodput; upgrade to import it".into());
    }
    serde_json::from_value(value).map_err(|error| format!("this is not a whole record: {error}"))
}
