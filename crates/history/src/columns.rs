//! The columns of goodput's CSV, each tied to a place in a run's JSON, for writing and reading.

use model::{Direction, Plan};
use serde_json::Value;

/// What `imported_from` says of a run that came from this CSV.
pub(crate) const CSV_FORMAT: &str = "goodput-csv";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Number,
    Switch,
    /// A JSON object, of which only the members that differ from the default are written.
    Object,
}
use Kind::*;

pub(crate) struct Column {
    pub name: String,
    pointer: String,
    pub kind: Kind,
    default: Value,
}

type Spec = (&'static str, &'static str, Kind);

const LEADING: &[Spec] = &[
    ("id", "/id", Text),
    ("time", "/time", Text),
    ("target", "/target", Text),
    ("label", "/label", Text),
    ("tags", "/tags", Object),
    ("transport", "/plan/transport", Text),
    ("direction", "/plan/direction", Text),
    ("streams", "/plan/streams", Number),
];

const PER_DIRECTION: &[Spec] = &[
    ("bits_per_second", "/bits_per_second", Number),
    ("basis", "/basis", Text),
    ("seconds", "/seconds", Number),
    ("sent_bytes", "/sent_bytes", Number),
    ("received_bytes", "/received_bytes", Number),
    ("retransmits", "/tcp/retransmits", Number),
    ("rtt_seconds", "/tcp/rtt_seconds", Number),
    ("base_rtt_seconds", "/tcp/base_rtt_seconds", Number),
    ("datagrams_sent", "/udp/sent", Number),
    ("datagrams_received", "/udp/received", Number),
    ("datagrams_lost", "/udp/lost", Number),
    ("jitter_seconds", "/udp/jitter_seconds", Number),
    ("connect_seconds", "/startup/connect_seconds", Number),
    ("login_seconds", "/startup/login_seconds", Number),
    ("first_byte_seconds", "/startup/first_byte_seconds", Number),
];

const TRAILING: &[Spec] = &[
    ("error", "/error", Text),
    ("cut_short", "/cut_short", Switch),
    ("role", "/role", Text),
    ("source", "/source", Text),
    ("client_program", "/client/program", Text),
    ("client_address", "/client/address", Text),
    ("client_interface", "/client/link/interface", Text),
    ("client_network", "/client/link/network", Text),
    ("client_gateway", "/client/link/gateway", Text),
    ("server_program", "/server/program", Text),
    ("server_address", "/server/address", Text),
    ("server_interface", "/server/link/interface", Text),
    ("server_network", "/server/link/network", Text),
    ("server_gateway", "/server/link/gateway", Text),
    ("plan", "/plan", Object),
    ("error_code", "/error_code", Text),
    ("transactions", "/transactions/count", Number),
    ("transactions_per_second", "/transactions/per_second", Number),
    ("transactions_seconds", "/transactions/seconds", Number),
    ("transactions_lost", "/transactions/lost", Number),
    ("transactions_median_seconds", "/transactions/median_seconds", Number),
    ("transactions_p99_seconds", "/transactions/p99_seconds", Number),
];

/// After all the others, so that those keep their places.
const LATENCY: &[Spec] = &[
    ("latency_source", "/latency/source", Text),
    ("latency_median_seconds", "/latency/loaded/median_seconds", Number),
    ("latency_p99_seconds", "/latency/loaded/p99_seconds", Number),
    ("latency_samples", "/latency/loaded/samples", Number),
];

pub(crate) fn columns() -> Vec<Column> {
    let plan = serde_json::to_value(Plan::default()).unwrap_or_default();
    let column = |name: String, pointer: String, kind| {
        let default = if pointer == "/plan" { plan.clone() } else { Value::Null };
        Column { name, pointer, kind, default }
    };
    let plain = |&(name, pointer, kind): &Spec| column(name.into(), pointer.into(), kind);
    let directed = |specs: &'static [Spec]| {
        Direction::ALL.map(Direction::name).into_iter().flat_map(move |way| {
            specs.iter().map(move |&(name, pointer, kind)| {
                column(format!("{way}_{name}"), format!("/{way}{pointer}"), kind)
            })
        })
    };
    let trailing = TRAILING.iter().map(plain).chain(directed(LATENCY));
    LEADING.iter().map(plain).chain(directed(PER_DIRECTION)).chain(trailing).collect()
}

/// Whether a spreadsheet would take the cell for a formula. An apostrophe in front prevents
/// that; text that already looks escaped gets another, so that reading can take one off.
fn needs_escape(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// `text` as a cell that a spreadsheet shows and does not run.
pub fn text_cell(text: &str) -> String {
    if needs_escape(text) { format!("'{text}") } else { text.to_owned() }
}

impl Column {
    /// This column's cell for `run`. What was not measured is empty.
    pub fn cell(&self, run: &Value) -> String {
        match run.pointer(&self.pointer).unwrap_or(&Value::Null) {
            Value::Null => String::new(),
            Value::String(text) => text_cell(text),
            Value::Object(members) => {
                let mut members = members.clone();
                members.retain(|name, value| self.default[name] != *value);
                if members.is_empty() { String::new() } else { Value::Object(members).to_string() }
            }
            other => other.to_string(),
        }
    }

    /// Text as it was before [`Self::cell`] escaped it.
    pub fn unescaped(cell: &str) -> &str {
        cell.strip_prefix('\'').filter(|rest| needs_escape(rest)).unwrap_or(cell)
    }

    /// Puts `value` in this column's place. An object yields to members that have their own column.
    pub fn put(&self, run: &mut Value, value: Value) {
        let place = self.pointer.split('/').skip(1).fold(run, |place, name| &mut place[name]);
        match (place, value) {
            (Value::Object(present), Value::Object(members)) => {
                for (name, member) in members {
                    present.entry(name).or_insert(member);
                }
            }
            (place, value) => *place = value,
        }
    }
}
