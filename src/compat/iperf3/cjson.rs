//! JSON laid out as iperf3's cJSON does, because scripts also read it with grep and awk: tabs,
//! arrays on one line, and whole numbers without a fraction.

use serde_json::Value;

pub fn pretty(value: &Value) -> String {
    render(value, Some(0))
}

pub fn compact(value: &Value) -> String {
    render(value, None)
}

/// The items of a long array that is a member of the document. As text they take a tenth of the
/// memory that they do as values.
#[derive(Default)]
pub struct RenderedItems(String);

impl RenderedItems {
    pub fn push(&mut self, item: &Value) {
        if !self.0.is_empty() {
            self.0 += ", ";
        }
        self.0 += &render(item, Some(2));
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&format!("[{}]", self.0)).unwrap_or_default()
    }

    /// As [`pretty`], with these items in the document's empty array `key`. They are not copied.
    pub fn into_document(self, document: &Value, key: &str) -> String {
        let (Self(mut text), outline) = (self, pretty(document));
        let opening = format!("\n\t{}:\t[", Value::from(key));
        let Some((head, tail)) = outline.split_once(&opening) else { return outline };
        text.insert_str(0, &format!("{head}{opening}"));
        text + tail
    }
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

    #[test]
    fn rendered_items_read_as_values_would() {
        let document = |items: &[Value]| serde_json::json!({"a": {"b": []}, "b": items, "c": 1});
        let values = [serde_json::json!({"x": [{"y": 0.1}]}), serde_json::json!({"z": null})];
        for values in [&values[..0], &values[..]] {
            let mut items = RenderedItems::default();
            values.iter().for_each(|value| items.push(value));
            assert_eq!(items.to_value(), Value::from(values));
            assert_eq!(items.into_document(&document(&[]), "b"), pretty(&document(values)));
        }
    }
}
