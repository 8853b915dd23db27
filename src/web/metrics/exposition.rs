//! One scrape's figures, in Prometheus's text format.

use prometheus::{
    TEXT_FORMAT, TextEncoder,
    proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType},
};
use protocols::http::Response;

pub type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Exposition(Vec<MetricFamily>);

impl Exposition {
    /// A name that ends in `_total` is a counter. A metric without samples is left out whole,
    /// so that what was not measured is absent.
    pub fn add(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        let kind = if name.ends_with("_total") { MetricType::COUNTER } else { MetricType::GAUGE };
        let mut family = MetricFamily::default();
        family.set_name(format!("goodput_{name}"));
        family.set_help(help.into());
        family.set_field_type(kind);
        family
            .set_metric(samples.into_iter().map(|(labels, value)| sample(labels, value)).collect());
        self.0.extend((!family.get_metric().is_empty()).then_some(family));
    }

    pub fn add_one(&mut self, name: &str, help: &str, value: f64) {
        self.add(name, help, [(Labels::new(), value)]);
    }

    fn text(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.0)
    }

    pub fn into_response(self) -> Response {
        match self.text() {
            Ok(text) => Response::new(200, &format!("{TEXT_FORMAT}; charset=utf-8"), text),
            Err(error) => Response::text(500, error),
        }
    }
}

/// Holds the value both as a counter and as a gauge: the family's type chooses.
fn sample(labels: Labels, value: f64) -> Metric {
    let pair = |(name, text): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(text);
        pair
    };
    let (mut counter, mut gauge) = (Counter::default(), Gauge::default());
    counter.set_value(value);
    gauge.set_value(value);
    let mut metric = Metric::from_label(labels.into_iter().map(pair).collect());
    metric.set_counter(counter);
    metric.set_gauge(gauge);
    metric
}

#[cfg(test)]
#[test]
fn labels_stay_text_and_an_empty_metric_is_absent() {
    let mut page = Exposition::default();
    page.add("none", "Nothing.", []);
    page.add("x_total", "Some.", [(vec![("a", "\"}\n".into())], 1.5)]);
    assert_eq!(
        page.text().unwrap(),
        "# HELP goodput_x_total Some.\n# TYPE goodput_x_total counter\ngoodput_x_total{a=\"\\\"}\\n\"} 1.5\n"
    );
}
