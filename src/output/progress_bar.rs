//! The progress bar of a running test, with a graph of its latest rates.

use indicatif::{ProgressBar, ProgressStyle};
use model::{Direction, IntervalEvent, Plan, units::format_rate};
use std::{
    collections::VecDeque,
    io::{IsTerminal, stderr, stdout},
    time::{Duration, Instant},
};

const GRAPH_POINTS: usize = 16;
const BAR_STEPS: u64 = 1000;

pub struct Bar {
    bar: ProgressBar,
    plan: Plan,
    /// The latest rates and the bytes so far, up and down.
    rates: [VecDeque<f64>; 2],
    bytes: [u64; 2],
}

impl Bar {
    pub fn on_terminal(plan: &Plan) -> Option<Self> {
        (stdout().is_terminal() && stderr().is_terminal()).then(|| Self {
            bar: bar(plan),
            plan: plan.clone(),
            rates: Default::default(),
            bytes: [0; 2],
        })
    }

    /// Takes in an interval, and prints its line above the bar.
    pub fn show(&mut self, event: &IntervalEvent, line: &str) {
        let bar = &self.bar;
        let way = event.direction as usize;
        if self.rates[way].len() >= GRAPH_POINTS / self.plan.direction.each().len() {
            self.rates[way].pop_front();
        }
        self.rates[way].push_back(event.total.bits_per_second);
        self.bytes[way] += if event.omitted { 0 } else { event.total.bytes };
        if let Some(amount) = self.plan.amount_bytes() {
            let least = self
                .plan
                .direction
                .each()
                .iter()
                .map(|direction| self.bytes[*direction as usize])
                .min();
            bar.set_position((least.unwrap_or(0) as f64 / amount as f64 * BAR_STEPS as f64) as u64);
        }
        let graphs = Direction::ALL.iter().zip(&self.rates).filter_map(|(direction, rates)| {
            Some(format!("{} {} {}", direction.name(), graph(rates), format_rate(*rates.back()?)))
        });
        bar.set_message(graphs.collect::<Vec<_>>().join("  "));
        bar.suspend(|| super::say(line));
    }

    /// Takes the last rate away, and prints `line` above the bar.
    pub fn stall(&self, line: &str) {
        self.bar.set_message("");
        self.bar.suspend(|| super::say(line));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn bar(plan: &Plan) -> ProgressBar {
    let (began, planned) = (Instant::now(), plan.time.map(|time| plan.omit + time));
    let known_end = planned.is_some() || plan.amount_bytes().is_some();
    let template =
        if known_end { "{progress} {wide_msg}" } else { "{spinner} {elapsed} {wide_msg}" };
    // By time or by amount, whichever is further on. Drawn here, so that it moves between intervals.
    let progress = move |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
        const WIDTH: usize = 16;
        let by_time = planned.map_or(0.0, |planned| began.elapsed().div_duration_f32(planned));
        let done = by_time.max(state.fraction()).min(1.0);
        let filled = (done * WIDTH as f32) as usize;
        let _ = write!(
            out,
            "{}{} {:3.0}%",
            "█".repeat(filled),
            "░".repeat(WIDTH - filled),
            done * 100.0
        );
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(BAR_STEPS).with_style(style.with_key("progress", progress));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// Scaled from zero, so that a steady rate looks steady.
fn graph(rates: &VecDeque<f64>) -> String {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = rates.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    rates.iter().map(|rate| LEVELS[(rate / highest * 7.0).round() as usize]).collect()
}

#[cfg(test)]
#[test]
fn the_graph_is_scaled_from_zero() {
    assert_eq!(graph(&[0.0, 50.0, 98.0, 100.0].into()), "▁▅██");
    assert_eq!(graph(&[0.0, 0.0].into()), "▁▁");
}
