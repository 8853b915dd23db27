//! JSON laid out as iperf3's cJSON does, because scripts also read it with grep and awk: tabs,
//! arrays on one line, and whole numbers without a fraction.

use serde_json::Value;

pub fn pretty(value: &Value) -> String {
    render(value, Some(0))
}

pub fn compact(value: &Value) -> String {
    render(value, None)
}

fn render(value: &Value, depth: Option<usize>) -> String {
    let inner = |value| render(value, depth.map(|depth| depth + 1));
    let indent = |extra| depth.map_or(String::new(), |d| format!("\n{}", "\t".repeat(d + extra)));
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(inner).collect();
            format!("[{}]", items.join(if depth.is_some() { ", " } else { "," }))
        }
        Value::Object(members) => {
            let gap = if depth.is_some() { "\t" } else { "" };
            let member = |(key, value): (&String, _)| {
                format!("{}{}:{gap}{}", indent(1), Value::from(key.as_str()), inner(value))
            };
            let members: Vec<_> = members.iter().map(member).collect();
            format!("{{{}{}}}", members.join(","), indent(0))
        }
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(0.0).to_string(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_is_that_of_iperf3() {
        let value = serde_json::json!({"a": [{"b": 1.0}, {}], "c\"": [0.5, "\n"]});
        assert_eq!(compact(&value), r#"{"a":[{"b":1},{}],"c\"":[0.5,"\n"]}"#);
        assert_eq!(
            pretty(&value),
            "{\n\t\"a\":\t[{\n\t\t\t\"b\":\t1\n\t\t}, {\n\t\t}],\n\t\"c\\\"\":\t[0.5, \"\\n\"]\n}"
        );
    }
}
