//! A script that reads iperf3's JSON finds the same keys in the drop-in's.

use crate::support::{
    Program::{DropIn, Real},
    concurrently, in_parallel, one_test, strict_json,
};
use serde_json::Value;
use std::collections::BTreeSet;

/// Every path with its type: `.end.streams[].udp.bytes: number`.
fn shape(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| shape(item, &format!("{path}[]"), found));
            "array"
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, value)| shape(value, &format!("{path}.{key}"), found));
            "object"
        }
    };
    found.insert(format!("{path}: {kind}"));
}

#[track_caller]
fn assert_has_every_key(ours: &Value, real: &Value) {
    let [ours, real] = [ours, real].map(|document| {
        let mut found = BTreeSet::new();
        shape(document, "", &mut found);
        found
    });
    let missing: Vec<_> = real.difference(&ours).collect();
    assert!(missing.is_empty(), "missing from ours: {missing:#?}");
    let unknown: Vec<_> = ours.iter().filter(|path| path.ends_with(": null")).collect();
    assert!(unknown.is_empty(), "null in ours: {unknown:#?}");
}

#[test]
fn every_key_of_iperf3_is_in_ours_with_the_same_type_at_both_ends() {
    let cases = [
        "-t1",
        "-t1 -R -P2",
        "-t1 --bidir -P2",
        "-t1 -u -P2",
        "-t1 -u -R",
        "-t1 -u --bidir",
        "-t1 -O1 -M1200 -w128K -T title --extra-data text",
        "-n1M --get-server-output",
        "-t1 -i0",
        "-k100 -u -l1000 --udp-counters-64bit",
    ];
    concurrently(&cases, |flags| {
        let [real, as_client, as_server] = in_parallel(&format!("-J -b10M {flags}"), "-J");
        assert_has_every_key(&strict_json(&as_client.client), &real.client.json());
        assert_has_every_key(&strict_json(&as_server.server), &real.server.json());
        assert_has_every_key(&as_server.client.json(), &real.client.json());
    });
}

#[test]
fn the_settings_read_the_same_as_in_iperf3() {
    let cases =
        ["-u -b2M -P3 -l1K -k300 -R -S0x10", "-b8M -t1 -O1 --bidir --dscp=ef -w64K", "-u -t1"];
    concurrently(&cases, |flags| {
        let [real, as_client, as_server] = in_parallel(&format!("-J {flags}"), "-J");
        let real = real.client.json();
        for ours in [as_client.client.json(), as_server.server.json()] {
            let settings = real["start"]["test_start"].as_object().unwrap();
            for (key, value) in
                settings.iter().filter(|(key, _)| !["gso", "gro"].contains(&key.as_str()))
            {
                assert_eq!(&ours["start"]["test_start"][key], value, "{key}");
            }
            assert_eq!(ours["start"]["sock_bufsize"], real["start"]["sock_bufsize"]);
        }
    });
}

#[test]
fn a_receivers_intervals_add_up_to_its_total_and_streams_to_their_sum() {
    let document = one_test(DropIn, "-J -R -P3 -b10M -t1 -i0.2", Real, "").client.json();
    let bytes = |value: &Value| value["bytes"].as_u64().unwrap();
    let intervals = document["intervals"].as_array().unwrap();
    for interval in intervals {
        let streams = interval["streams"].as_array().unwrap();
        assert_eq!(streams.len(), 3);
        assert_eq!(streams.iter().map(bytes).sum::<u64>(), bytes(&interval["sum"]));
    }
    let total: u64 = intervals.iter().map(|interval| bytes(&interval["sum"])).sum();
    assert_eq!(total, bytes(&document["end"]["sum_received"]));
}

#[test]
fn server_output_arrives_as_text_or_json_whichever_end_is_ours() {
    concurrently(&[(DropIn, Real), (Real, DropIn), (DropIn, DropIn)], |&(client, server)| {
        let flags = "-n1M --get-server-output --extra-data note";
        let text = one_test(client, &format!("{flags} -J"), server, "");
        let document = text.client.json();
        let relayed = document["server_output_text"].as_str().unwrap();
        assert!(relayed.contains("receiver") && text.server.stdout.contains(relayed), "{text:?}");

        let json = one_test(client, &format!("{flags} -J"), server, "-J");
        let (relayed, own) = (&json.client.json()["server_output_json"], json.server.json());
        assert!(own["end"]["sum_received"]["bytes"].is_u64());
        assert_eq!(relayed["end"]["sum_received"]["bytes"], own["end"]["sum_received"]["bytes"]);
        assert_eq!(own["extra_data"], "note");

        let mixed = one_test(client, flags, server, "-J").client.stdout;
        assert!(mixed.contains("\nServer JSON output:\n{\n\t\"start\":\t{"), "{mixed}");
    });
}

#[test]
fn a_stream_has_one_event_to_a_line_and_ends_with_end() {
    let flags = "--json-stream -t1 -i0.5 -b5M --bidir --get-server-output";
    let ends = one_test(DropIn, flags, DropIn, "--json-stream");
    let names = |lines: &[Value]| {
        let mut names: Vec<_> = lines.iter().map(|line| line["event"].as_str().unwrap()).collect();
        names.dedup();
        names.join(" ")
    };
    let lines = ends.client.json_lines();
    assert_eq!(names(&lines), "start interval server_output_json end");
    assert_eq!(names(&ends.server.json_lines()), "start interval end");
    assert!(lines[1]["data"]["sum_bidir_reverse"]["bytes"].is_u64(), "{ends:?}");
}

#[test]
fn the_full_output_repeats_the_stream_as_one_document() {
    let flags = "--json-stream --json-stream-full-output -n1M";
    let output = one_test(DropIn, flags, Real, "").client.stdout;
    let values = serde_json::Deserializer::from_str(&output).into_iter::<Value>();
    let values: Vec<_> = values.map(Result::unwrap).collect();
    let [start, first, .., end, whole] = &values[..] else { panic!("{output}") };
    assert_eq!(start["data"], whole["start"]);
    assert_eq!(first["data"], whole["intervals"][0]);
    assert_eq!(end["data"], whole["end"]);
}
