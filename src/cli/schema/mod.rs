//! `goodput schema`: the JSON Schema of every document, made from the types that are printed.

#[cfg(all(test, feature = "web", feature = "agentless"))]
mod python;

use super::{
    Exit, Outcome,
    history::{Deleted, Edited, HistoryPath, ImportSummary},
    outcome::FailureDocument,
    predict::NoPrediction,
    progress::LastEvent,
    selftest::Selftest,
    serve::ServerPorts,
};
use crate::output::{self, history::diff::Diff, history::prediction::PredictionResult};
use analysis::capacity::Capacity;
use model::{Event, Run, diagnosis::Diagnosis, mesh::Mesh, series::Series, watch::Watch};
use runner::{Progress, mesh::MeshEvent, study::StudyEvent};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Value, json};

type Describe = fn(&mut SchemaGenerator) -> Schema;

fn of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

fn either<A: JsonSchema, B: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [of::<A>(generator), of::<B>(generator)]})
}

/// An export gives each record as it was stored.
fn export(generator: &mut SchemaGenerator) -> Schema {
    let earlier = json!({
        "description": "Stored by an earlier goodput, and so without the later names.",
        "type": "object",
        "required": ["schema", "id", "time"],
    });
    json_schema!({"type": "array", "items": {"anyOf": [of::<history::Document>(generator), earlier]}})
}

/// Each document's name, and what prints it.
#[rustfmt::skip]
const DOCUMENTS: &[(&str, &str, Describe)] = &[
    ("Run", "test, and serve for each test", of::<Run>),
    ("Series", "test --repeat, sweep and compare", of::<Series>),
    ("Diagnosis", "diagnose", of::<Diagnosis>),
    ("Capacity", "capacity", of::<Capacity>),
    ("Watch", "watch", of::<Watch>),
    ("Mesh", "mesh", of::<Mesh>),
    #[cfg(feature = "agentless")]
    ("Trace", "trace", of::<super::trace::Trace>),
    ("Selftest", "selftest", of::<Selftest>),
    #[cfg(feature = "web")]
    ("Discovery", "discover", of::<Vec<crate::web::discovery::DiscoveredServer>>),
    ("ServerPorts", "serve --print-ports", of::<ServerPorts>),
    ("Prediction", "predict", of::<PredictionResult>),
    ("NoPrediction", "predict, without a run that fits", of::<NoPrediction>),
    ("HistoryList", "history list", of::<Vec<history::Entry>>),
    ("StudyList", "history studies", of::<Vec<history::StudyEntry>>),
    ("RunDiff", "history diff", of::<Diff>),
    ("MeshDiff", "history diff, of meshes", of::<output::mesh::Comparison>),
    ("Edited", "history edit", of::<Edited>),
    ("Deleted", "history delete", of::<Deleted>),
    ("ImportSummary", "history import", of::<ImportSummary>),
    ("Export", "history export --json", export),
    ("HistoryPath", "history path", of::<HistoryPath>),
    ("Failure", "any command that fails before it has its own", of::<FailureDocument>),
    ("RunEvent", "test --json-stream", of::<Event>),
    ("StudyEvent", "sweep, compare and repeats with --json-stream", of::<StudyEvent>),
    ("DiagnosisEvent", "diagnose --json-stream", either::<Progress, LastEvent<Diagnosis>>),
    ("CapacityEvent", "capacity --json-stream", either::<Progress, LastEvent<Capacity>>),
    ("WatchUpdate", "watch --json-stream", of::<runner::watch::Progress>),
    ("MeshEvent", "mesh --json-stream", either::<MeshEvent, LastEvent<Mesh>>),
];

/// The schema that the named document fits, or that any does.
fn schema(name: Option<&str>) -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let wanted = |own: &str| name.is_none_or(|name| own.eq_ignore_ascii_case(name));
    let mut references = Vec::new();
    for (name, _, describe) in DOCUMENTS.iter().filter(|document| wanted(document.0)) {
        let described = describe(&mut generator).to_value();
        generator.definitions_mut().entry(*name).or_insert(described);
        references.push(json!({"$ref": format!("#/$defs/{name}")}));
    }
    json!({
        "$schema": generator.settings().meta_schema,
        "title": "The JSON that goodput prints",
        "description": "Later releases may add names, events and values of an enum.",
        "anyOf": references,
        "$defs": generator.take_definitions(true),
    })
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  goodput schema > goodput.schema.json\n  goodput schema Run")]
pub struct SchemaArgs {
    /// Only this document [default: a schema that every one fits]
    #[arg(value_parser = names(), ignore_case = true)]
    document: Option<String>,
}

fn names() -> clap::builder::PossibleValuesParser {
    let value = |(name, printer, _): &(&'static str, &'static str, _)| {
        clap::builder::PossibleValue::new(name).help(printer)
    };
    DOCUMENTS.iter().map(value).into()
}

impl SchemaArgs {
    pub fn run(self) -> Outcome {
        output::print_json(&schema(self.document.as_deref()));
        Ok(Exit::Measured)
    }
}

#[cfg(test)]
#[test]
fn no_two_types_have_one_name() {
    // schemars would number them, and a new type could then take an old one's name.
    let all = schema(None);
    let mut names = all["$defs"].as_object().unwrap().keys();
    assert_eq!(names.find(|name| name.ends_with(|c: char| c.is_ascii_digit())), None);
}
