//! `goodput schema` describes what is really printed, and only grows.

use crate::releases;
use lab::Goodput;
use serde_json::{Value, json};
use std::{collections::BTreeSet, fs, path::Path, sync::LazyLock};

const UPDATE: &str = "UPDATE_DOCS=1 cargo test --test released schema";
const PUBLISHED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/goodput.schema.json");

static SCHEMA: LazyLock<Value> = LazyLock::new(|| lab::goodput!().run("schema").success().json());

/// Forbids the names that it does not list, which the published one allows for later releases.
fn close(schema: &mut Value) {
    match schema {
        Value::Object(keys) => {
            keys.values_mut().for_each(close);
            if keys.contains_key("properties") {
                keys.insert("additionalProperties".into(), false.into());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(close),
        _ => {}
    }
}

/// Checks each of `documents` against the schema of that name.
pub fn assert_fit(name: &str, documents: &[Value]) {
    let mut schema = json!({"$ref": format!("#/$defs/{name}"), "$defs": SCHEMA["$defs"]});
    close(&mut schema);
    let options = jsonschema::options().should_validate_formats(true);
    let validator = options.build(&schema).unwrap();
    for document in documents {
        let error = validator.iter_errors(document).next();
        let error = error.map(|error| format!("at {}: {error}", error.instance_path()));
        assert_eq!(error, None, "{name}");
    }
}

/// What a program may rely on, as lines that a later schema must have too.
fn promises(place: &str, schema: &Value, all: &mut BTreeSet<String>) {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let values = list("enum").chain(schema.get("const"));
    all.extend(values.map(|value| format!("{place} may be {value}")));
    all.extend(list("required").map(|name| format!("{place} always has {name}")));
    let choices = Vec::from_iter(list("anyOf").chain(list("oneOf")));
    for choice in &choices {
        let event = choice["properties"]["event"]["const"].as_str();
        promises(&event.map_or(place.into(), |event| format!("{place}({event})")), choice, all);
    }
    let kinds = schema.get("$ref").or(schema.get("type"));
    all.extend(kinds.map(|kinds| format!("{place} is {kinds}")));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        // Its type cannot widen: a new null would break a program as a lost name does.
        let choices = field["anyOf"].as_array().map_or(1, Vec::len);
        all.insert(format!("{place}.{name} has {choices} forms"));
        promises(&format!("{place}.{name}"), field, all);
    }
    for inner in ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)) {
        promises(&format!("{place}[]"), inner, all);
    }
}

fn broken_promises(old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|schema| {
        let mut all = BTreeSet::new();
        promises("$", schema, &mut all);
        for (name, definition) in schema["$defs"].as_object().unwrap() {
            promises(name, definition, &mut all);
        }
        all
    });
    old.difference(&new).cloned().collect()
}

pub fn record(goodput: &Goodput, folder: &Path) {
    fs::write(folder.join("schema.json"), goodput.run("schema").success().stdout).unwrap();
}

#[test]
fn the_schema_only_grows() {
    let read = |path: &Path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    // The first release had none.
    let recorded = releases().into_iter().map(|folder| folder.join("schema.json"));
    for path in recorded.filter(|path| path.exists()).chain([PUBLISHED.into()]) {
        assert_eq!(broken_promises(&read(&path), &SCHEMA), [""; 0], "of {}", path.display());
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PUBLISHED, format!("{:#}\n", *SCHEMA)).unwrap();
    }
    assert!(read(PUBLISHED.as_ref()) == *SCHEMA, "{PUBLISHED} is out of date; run: {UPDATE}");
}

#[test]
fn a_lost_name_or_value_and_a_wider_type_are_noticed() {
    for (place, value) in [
        ("/$defs/Run/properties/id/type", json!(["string", "null"])),
        (
            "/$defs/Run/properties/plan",
            json!({"anyOf": [{"$ref": "#/$defs/Plan"}, {"type": "null"}]}),
        ),
        ("/$defs/Run/required", json!([])),
        ("/$defs/TcpSample/properties", json!({})),
        ("/$defs/Role/enum", json!(["client"])),
        ("/$defs/RunEvent/oneOf/0/properties/data/properties/position/type", json!("string")),
        ("/anyOf", json!([])),
    ] {
        let mut changed = SCHEMA.clone();
        *changed.pointer_mut(place).unwrap() = value;
        assert_ne!(broken_promises(&SCHEMA, &changed), [""; 0], "{place}");
    }
}

#[test]
#[should_panic(expected = "Additional properties")]
fn a_name_that_the_schema_lacks_is_noticed() {
    assert_fit("Deleted", &[json!({"deleted": 1, "kept": 2})]);
}

#[test]
fn every_document_of_every_command_fits() {
    let cluster = lab::Cluster::new(3, 20_000_000, "cubic", &[]);
    let goodput = lab::goodput!();
    let (_servers, hosts) = (cluster.serve(&goodput), cluster.names());
    let (client, host, hosts) = (goodput.on(&cluster.controller), &hosts[0], hosts.join(" "));
    let mut unseen = BTreeSet::from_iter(
        SCHEMA["anyOf"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["$ref"].as_str().unwrap().trim_start_matches("#/$defs/")),
    );
    let mut check = |name: &str, line: String| {
        let output = lab::run(client.command(&line).env("GOODPUT_TOKEN", lab::Cluster::TOKEN));
        let documents = serde_json::Deserializer::from_str(&output.stdout).into_iter();
        let documents: Vec<Value> = documents.map(Result::unwrap).collect();
        assert!(!documents.is_empty(), "{line}: {output:?}");
        assert_fit(name, &documents);
        unseen.remove(name);
        documents.into_iter().next_back().unwrap()
    };
    let id = |document: Value| document["id"].as_str().unwrap().to_owned();
    check("NoPrediction", format!("predict {host} --size 1G --json"));
    let run = id(check("Run", format!("test {host} -t 0.4 --both --trace --json")));
    check("Prediction", format!("predict {host} --size 1G --json"));
    check("Run", format!("test {host} -t 0.3 --udp --dscp ef --max-loss 1% --json"));
    check("RunEvent", format!("test {host} -t 0.3 --rr --load up --json-stream"));
    check("RunEvent", format!("test {host}:9 --retry 1 --json-stream"));
    check("RunDiff", format!("history diff {run} last --json"));
    check("StudyEvent", format!("sweep {host} -n 9K --vary streams=1,2 --repeat 2 --json-stream"));
    check("Series", format!("compare {host} iperf2://{host} -n 9K --repeat 2 --json"));
    check("WatchUpdate", format!("watch {host} --time 1 --json-stream"));
    check("Watch", "history show last --json".into());
    check("MeshEvent", format!("mesh {hosts} --time 0.2 --rechecks 0 --json-stream"));
    let mesh = id(check("Mesh", format!("mesh {hosts} --to {host} --time 0.3 --json")));
    check("MeshDiff", format!("history diff {mesh} {mesh} --json"));
    check("Diagnosis", format!("diagnose {host}:9 --json"));
    check("Capacity", format!("capacity {host}:9 --json"));
    check("HistoryList", "history list --json".into());
    check("StudyList", "history studies --json".into());
    check("Export", "history export --json".into());
    check("Edited", format!("history edit {run} --label new --json"));
    check("Failure", "test --json".into());
    let server = goodput.spawn("serve --bind 127.0.0.1 --only iperf3 -p 0 --json --print-ports");
    assert_fit("ServerPorts", &[serde_json::from_str(&server.wait_for_line("listening")).unwrap()]);
    unseen.remove("ServerPorts");
    unseen.retain(|name| crate::documents::SCHEMAS.iter().all(|(_, checked)| checked != name));
    assert_eq!(Vec::from_iter(unseen), [""; 0], "no case prints these");
}
