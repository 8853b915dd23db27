//! Output as facts to compare: `stdout: a line`, or `stdout: .path.in.json = value`.

use serde_json::{Deserializer, Value};

pub(super) fn of_output(channel: &str, mut text: &str) -> Vec<String> {
    let mut facts = Vec::new();
    while !text.is_empty() {
        let mut documents = Deserializer::from_str(text).into_iter::<Value>();
        if let (true, Some(Ok(document))) = (text.starts_with('{'), documents.next()) {
            let event = document["event"].as_str().map(|event| format!(".{event}"));
            flatten(&format!("{channel}: {}", event.unwrap_or_default()), &document, &mut facts);
            text = &text[documents.byte_offset()..];
            continue;
        }
        let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
        let words = Vec::from_iter(line.split_whitespace()).join(" ");
        facts.extend((!words.is_empty()).then(|| format!("{channel}: {words}")));
        text = rest;
    }
    facts
}

fn flatten(path: &str, value: &Value, facts: &mut Vec<String>) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(key, value)| flatten(&format!("{path}.{key}"), value, facts));
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|item| flatten(&format!("{path}[]"), item, facts));
        }
        _ => facts.push(format!("{path} = {value}")),
    }
}

/// Each number becomes `#`, and loses the padding before it.
pub(super) fn without_numbers(text: &str) -> String {
    let mut shape = String::new();
    for c in text.chars() {
        if !c.is_ascii_digit() {
            shape.push(c);
        } else if let Some(tail) = ["#.", "#e+", "#e-"].iter().find(|tail| shape.ends_with(*tail)) {
            shape.truncate(shape.len() - tail.len() + 1);
        } else if !shape.ends_with('#') {
            shape.push('#');
        }
    }
    shape.replace("[ #", "[#").replace("/ #", "/#").replace("- #", "-#")
}

/// iperf and iperf3 suit an amount's prefix to its size, and a rate's too unless it is `fixed`.
pub(super) fn without_prefixes(text: &str, fixed: bool) -> String {
    let word = |word: &str| match word.strip_prefix(['K', 'M', 'G', 'T']) {
        Some(unit @ ("Bytes" | "Byte")) => unit.to_owned(),
        Some(unit @ ("bits/sec" | "Bytes/sec")) if !fixed => unit.to_owned(),
        _ => word.to_owned(),
    };
    Vec::from_iter(text.split(' ').map(word)).join(" ")
}

#[test]
fn text_and_json_may_be_mixed() {
    let facts = of_output("out", "a  b\n{\"event\":\"end\",\"x\":[{\"y\":1}],\"z\":{}}\n{ no\n");
    let expected = ["a b", ".end.event = \"end\"", ".end.x[].y = 1", ".end.z = {}", "{ no"];
    assert_eq!(facts, expected.map(|fact| format!("out: {fact}")));
}

#[test]
fn figures_and_their_prefixes_are_no_part_of_the_shape() {
    let shape = without_numbers("[ 5] 0.0- 1.5 sec 12 KBytes 3.1 Mbits/sec 1/ 9 (1e+02%).");
    assert_eq!(without_prefixes(&shape, true), "[#] #-# sec # Bytes # Mbits/sec #/# (#%).");
}
