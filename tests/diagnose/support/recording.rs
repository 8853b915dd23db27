//! A scenario's experiments as a file: one to a line, without what no rule reads.

use super::case::{Case, folder};
use model::{
    Measure, Plan, StreamResult, UdpStats,
    diagnosis::{Experiment, Purpose},
};
use serde_json::Value;
use std::{fs, path::PathBuf};

const UNUSED_KEYS: [&str; 16] = [
    "network",
    "gateway",
    "send_drops",
    "user_percent",
    "system_percent",
    "method",
    "duplicated",
    "sent_bytes",
    "received_bytes",
    "rtt_variation_seconds",
    "max_jitter_seconds",
    "p10_seconds",
    "p25_seconds",
    "p75_seconds",
    "p90_seconds",
    "coverage",
];

pub fn path(case: &Case) -> PathBuf {
    let is_drawn = case.name.starts_with("drawn-");
    let folder = if is_drawn { env!("CARGO_TARGET_TMPDIR").into() } else { folder("recorded") };
    folder.join(format!("{}.jsonl", case.name))
}

pub fn load(case: &Case) -> Option<Vec<Experiment>> {
    Some(parse(&fs::read_to_string(path(case)).ok()?))
}

pub fn parse(text: &str) -> Vec<Experiment> {
    text.lines().map(|line| serde_json::from_str(line).expect("a recorded experiment")).collect()
}

pub fn text(experiments: &[Experiment]) -> String {
    let defaults = serde_json::to_value(Plan::default()).expect("JSON");
    let line = |experiment: &Experiment| {
        let mut experiment = experiment.clone();
        let (is_gentle, run) = (experiment.purpose == Purpose::GentleStream, &mut experiment.run);
        (run.source, run.warnings) = ("client".into(), Vec::new());
        (run.plan.identity, run.plan.ca_file) = (None, None);
        for flow in run.up.iter_mut().chain(&mut run.down) {
            (flow.streams, flow.pacing) = (flow.streams.iter().filter_map(losses).collect(), None);
            let last = flow.intervals.iter().rposition(|interval| interval.tcp.is_some());
            for (index, interval) in flow.intervals.iter_mut().enumerate() {
                interval.tcp = interval.tcp.filter(|_| is_gentle || Some(index) == last);
                interval.latency = None;
                if let Some(udp) = &mut interval.udp {
                    (udp.jitter_seconds, udp.batch_jitter_seconds, udp.reordered) =
                        (None, None, None);
                }
            }
        }
        let mut value = serde_json::to_value(experiment).expect("JSON");
        let plan = value["run"]["plan"].as_object_mut().expect("a plan");
        plan.retain(|key, value| defaults[key] != *value);
        shorten(&mut value);
        format!("{value}\n")
    };
    experiments.iter().map(line).collect()
}

fn losses(stream: &StreamResult) -> Option<StreamResult> {
    let UdpStats { received, lost, dropped_by_receiver, loss_bursts, .. } =
        stream.measure.udp.clone()?;
    let dropped_by_receiver = dropped_by_receiver.filter(|count| *count > 0);
    let udp =
        Some(UdpStats { received, lost, dropped_by_receiver, loss_bursts, ..UdpStats::default() });
    Some(StreamResult { measure: Measure { udp, ..Measure::default() }, ..StreamResult::default() })
}

/// Leaves out what reads back the same when absent, and keeps four digits of a fraction.
fn shorten(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| !value.is_null() && (key != "basis" || value != "receiver"));
            fields.retain(|key, _| !UNUSED_KEYS.contains(&key.as_str()));
            fields.retain(|key, value| key != "udp_unanswered" || value == true);
            let is_stream = fields.get("id").is_some_and(|id| id == 0);
            fields.retain(|key, _| !is_stream || key == "udp");
            fields.values_mut().for_each(shorten);
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Number(number) if number.is_f64() => {
            let rounded = format!("{:.3e}", number.as_f64().unwrap_or_default());
            *value = rounded.parse::<f64>().expect("a number").into();
        }
        _ => {}
    }
}
