//! The large figures above a chart, in the terminal's words.

use crate::output::live;
use model::{Basis, Direction, IntervalEvent, Metric, Run, units::format_rate};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct Reading {
    /// "up", "down" or "requests".
    series: &'static str,
    /// With its unit.
    figure: Option<String>,
    /// What it covers.
    extent: String,
    details: String,
}

const REQUESTS: &str = "requests";

impl Reading {
    pub fn of_interval(event: &IntervalEvent) -> Self {
        Self {
            series: if event.total.transactions.is_some() {
                REQUESTS
            } else {
                event.direction.name()
            },
            figure: Some(live::interval_rate(&event.total)),
            extent: "latest interval".into(),
            details: live::interval_details(event),
        }
    }

    pub fn of_stall(direction: Direction, seconds: f64) -> Self {
        Self {
            series: direction.name(),
            figure: None,
            extent: "now".into(),
            details: live::stall_words(seconds),
        }
    }

    pub fn of_run(run: &Run) -> Vec<Self> {
        let extent = match (&run.error, run.cut_short) {
            (Some(_), _) => "until it failed",
            (None, true) => "until it was stopped",
            (None, false) => "whole test",
        };
        let reading = |series, figure, details: &str| Self {
            series,
            figure: Some(figure),
            extent: extent.into(),
            details: details.into(),
        };
        let requests = Metric::Transactions
            .of(run, Direction::Up)
            .map(|rate| reading(REQUESTS, Metric::Transactions.format(rate), ""));
        let flows = run.flows().map(|(direction, flow)| {
            let basis = if flow.total.basis == Basis::Sender { "as sent" } else { "" };
            reading(direction.name(), format_rate(flow.total.bits_per_second), basis)
        });
        requests.into_iter().chain(flows).collect()
    }
}

/// What the chart draws of an interval.
pub fn plotted(event: &IntervalEvent) -> Value {
    let interval = &event.total;
    let (requests, udp) =
        (interval.transactions_per_second(), interval.udp.filter(|udp| udp.datagrams > 0));
    // The bytes of requests are no rate of the path.
    let of_data = requests.is_none().then_some(interval);
    json!({
        "bits_per_second": of_data.map(|it| it.bits_per_second),
        "transactions_per_second": requests,
        "round_trip_seconds": interval.round_trip().map(|(_, seconds)| seconds),
        "retransmits": of_data.and_then(|it| it.tcp).map(|tcp| tcp.retransmits),
        "jitter_seconds": udp.and_then(|udp| udp.jitter_seconds),
        "loss_percent": udp.and_then(|udp| udp.loss_percent()),
    })
}
