//! Prometheus's text format.

use protocols::http::Response;
use std::fmt::Write;

pub type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Exposition(String);

impl Exposition {
    /// A name that ends in `_total` is a counter. A metric without samples is left out whole,
    /// so that what was not measured is absent.
    pub fn add(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        for (index, (labels, value)) in samples.into_iter().enumerate() {
            if index == 0 {
                let _ =
                    writeln!(self.0, "# HELP goodput_{name} {help}\n# TYPE goodput_{name} {kind}");
            }
            let escape =
                |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let labels: Vec<_> = labels
                .iter()
                .map(|(label, text)| format!("{label}=\"{}\"", escape(text)))
                .collect();
            let labels =
                if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
            let _ = writeln!(self.0, "goodput_{name}{labels} {value}");
        }
    }

    pub fn add_one(&mut self, name: &str, help: &str, value: f64) {
        self.add(name, help, [(Labels::new(), value)]);
    }

    pub fn into_response(self) -> Response {
        Response::new(200, "text/plain; version=0.0.4; charset=utf-8", self.0)
    }
}

#[cfg(test)]
#[test]
fn labels_stay_text_and_an_empty_metric_is_absent() {
    let mut page = Exposition::default();
    page.add("none", "Nothing.", []);
    page.add("x_total", "Some.", [(vec![("a", "\"}\n".into())], 1.5)]);
    assert_eq!(
        page.0,
        "# HELP goodput_x_total Some.\n# TYPE goodput_x_total counter\ngoodput_x_total{a=\"\\\"}\\n\"} 1.5\n"
    );
}
