//! Finds JSON documents among other text, and tells goodput's from iperf3's.

use super::{Found, NO_ID, Sink, checked, iperf3, is_id, tree_size::TreeSize};
use model::{Run, diagnosis::Diagnosis};
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value, json};

/// How the documents that hold results begin. Other text with a brace is not worth a warning.
const FIRST_KEYS: [&str; 3] = ["\"start\"", "\"event\"", "\"schema\""];

pub(super) fn parse(text: &str, sink: Sink) {
    let mut reader = Reader { sink, line: 1, events: None, held: (0, 0) };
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
                at += document.len();
                reader.read(document, size);
            }
            Some(Err(error)) => {
                let inside = text[at + 1..].trim_start();
                let unindented = text[..at].ends_with('\n');
                let ours = FIRST_KEYS.iter().any(|key| inside.starts_with(key));
                if ours && (reader.line > damaged_until || unindented) {
                    damaged_until = reader.line + error.line() - 1;
                    let message = match error.is_eof() {
                        true => "the JSON that starts here is cut off".into(),
                        false => {
                            format!("the JSON that starts here breaks off in line {damaged_until}")
                        }
                    };
                    (reader.sink)(Found::Unreadable { line: reader.line, message });
                }
                at += 1;
            }
            None => break,
        }
    }
    reader.finish_events();
}

struct Reader<'a> {
    sink: Sink<'a>,
    line: usize,
    /// The test whose `--json-stream` events are being read: its line, and the document that
    /// `-J` would have written.
    events: Option<(usize, Value)>,
    /// The bytes of those events, as trees and as text.
    held: (u64, u64),
}

impl Reader<'_> {
    fn read(&mut self, document: &str, size: TreeSize) {
        if self.events.is_none() {
            self.held = (0, 0);
        }
        let held = (self.held.0 + size.0, self.held.1 + document.len() as u64);
        if !TreeSize(held.0).is_allowed_for(held.1) {
            let line = self.events.take().map_or(self.line, |(line, _)| line);
            let message = "the JSON that starts here has too many values to read as one result";
            return (self.sink)(Found::Unreadable { line, message: message.into() });
        }
        match serde_json::from_str::<Value>(document) {
            Ok(value) => {
                if value.get("event").is_some() {
                    self.held = held;
                }
                self.take(value);
            }
            Err(error) => {
                (self.sink)(Found::Unreadable { line: self.line, message: error.to_string() })
            }
        }
    }

    fn take(&mut self, mut value: Value) {
        if value["start"].is_object() && value.get("intervals").is_some() {
            self.finish_events();
            (self.sink)(iperf3::read(self.line, &value));
        } else if value.get("schema").is_some() && value.get("target").is_some() {
            (self.sink)(own_record(self.line, value));
        } else if let Some(event @ ("start" | "interval" | "end" | "error")) =
            value["event"].as_str()
        {
            let event = event.to_owned();
            self.take_event(&event, value["data"].take());
        } else {
            // A study, goodput's last event, or a script's wrapper around a result.
            match value {
                Value::Array(items) => items.into_iter().for_each(|item| self.take_inner(item)),
                Value::Object(members) => members.into_values().for_each(|m| self.take_inner(m)),
                _ => {}
            }
        }
    }

    fn take_inner(&mut self, value: Value) {
        if value.is_object() || value.is_array() {
            self.take(value);
        }
    }

    fn take_event(&mut self, event: &str, data: Value) {
        match (event, &mut self.events) {
            ("start", _) => {
                self.finish_events();
                self.events = Some((self.line, json!({"start": data, "intervals": []})));
            }
            ("interval", Some((_, test))) => {
                if let Some(intervals) = test["intervals"].as_array_mut() {
                    intervals.push(data);
                }
            }
            ("error", Some((_, test))) => test["error"] = data,
            ("end", Some((_, test))) => {
                test["end"] = data;
                self.finish_events();
            }
            ("error", None) => (self.sink)(iperf3::read(self.line, &json!({"error": data}))),
            _ => {}
        }
    }

    fn finish_events(&mut self) {
        if let Some((line, test)) = self.events.take() {
            (self.sink)(iperf3::read(line, &test));
        }
    }
}

fn own_record(line: usize, value: Value) -> Found {
    if value.get("experiments").is_none() {
        return checked(line, read_own(value, Run::SCHEMA));
    }
    match read_own::<Diagnosis>(value, Diagnosis::SCHEMA) {
        Ok(diagnosis) if is_id(&diagnosis.id) => Found::Diagnosis(Box::new(diagnosis)),
        Ok(_) => Found::Unreadable { line, message: NO_ID.into() },
        Err(message) => Found::Unreadable { line, message },
    }
}

fn read_own<T: DeserializeOwned>(value: Value, known_schema: u32) -> Result<T, String> {
    if value["schema"].as_u64().is_some_and(|schema| schema > known_schema.into()) {
        return Err("this record is from a newer goodput; upgrade to import it".into());
    }
    serde_json::from_value(value).map_err(|error| format!("this is not a whole record: {error}"))
}
