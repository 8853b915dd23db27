//! Reading a peer's JSON as iperf3 does: names in any case, numbers in any form.

use model::text::printable;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    pub fn get(self, name: &str) -> Option<&'a Value> {
        let mut fields = self.0.as_object()?.iter();
        fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// For iperf3, a switch is on if its key is there at all.
    pub fn has(self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// A count. -1 means "none", and iperf3 3.12 writes it as 2^64 - 1.
    pub fn count(self, name: &str) -> Option<u64> {
        let value = self.get(name)?;
        let count =
            value.as_u64().or_else(|| value.as_f64().filter(|n| *n >= 0.0).map(|n| n as u64));
        count.filter(|count| *count <= i64::MAX as u64)
    }

    pub fn figure(self, name: &str) -> Option<f64> {
        self.get(name)?.as_f64().filter(|figure| is_plausible(*figure))
    }

    pub fn text(self, name: &str, max_chars: usize) -> Option<String> {
        Some(printable(self.get(name)?.as_str()?, max_chars))
    }
}

/// Bounded, so that nothing worked out from a peer's figure is infinite.
fn is_plausible(figure: f64) -> bool {
    (0.0..1e19).contains(&figure)
}

/// Reads a part of the extension, once its texts are safe to print and its figures plausible.
pub fn typed<T: DeserializeOwned>(mut value: Value) -> Result<T, String> {
    fn clean(value: &mut Value) {
        match value {
            Value::String(text) => *text = printable(text, 400),
            Value::Number(number) if !number.as_f64().is_some_and(is_plausible) => {
                *value = Value::Null
            }
            Value::Array(items) => items.iter_mut().for_each(clean),
            // These two are the only figures that may be below zero.
            Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| {
                let signed = matches!(name.as_str(), "signal_dbm" | "delay_rise_seconds");
                if !(signed && value.as_f64().is_some_and(|figure| is_plausible(figure.abs()))) {
                    clean(value);
                }
            }),
            _ => {}
        }
    }
    clean(&mut value);
    serde_json::from_value(value).map_err(|error| printable(&error.to_string(), 200))
}
