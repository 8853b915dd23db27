//! A running test: a line for each interval and, on a terminal, a progress bar with a graph.

use super::{note, say};
use indicatif::{ProgressBar, ProgressStyle};
use model::{
    Basis, Direction, Directions, Event, IntervalEvent, Plan, Started,
    text::counted,
    units::{format_percent, format_rate, format_size, format_time},
};
use std::{
    collections::VecDeque,
    io::{IsTerminal, stderr, stdout},
    time::{Duration, Instant},
};

const GRAPH_POINTS: usize = 16;
const BAR_STEPS: u64 = 1000;

#[derive(Default)]
pub struct Live {
    bar: Option<ProgressBar>,
    plan: Plan,
    /// The latest rates and the bytes so far, up and down.
    rates: [VecDeque<f64>; 2],
    bytes: [u64; 2],
}

impl Live {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::Queued { position } => Self::queued(*position),
            Event::Started(started) => {
                *self = Self::default();
                say(headline(started));
                self.plan = started.plan.clone();
                self.bar =
                    (stdout().is_terminal() && stderr().is_terminal()).then(|| bar(&self.plan));
            }
            Event::Interval(interval) if self.plan.interval.is_some() => self.interval(interval),
            Event::Interval(_) => {}
            Event::Finished(_) => *self = Self::default(),
        }
    }

    pub fn queued(position: u32) {
        note(format_args!("Waiting for the server: number {position} in its queue"));
    }

    fn interval(&mut self, event: &IntervalEvent) {
        let line = interval_line(event);
        let Some(bar) = &self.bar else { return say(line) };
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
        bar.suspend(|| say(line));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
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

pub fn headline(started: &Started) -> String {
    let plan = &started.plan;
    let way = match plan.direction {
        Directions::Up => "up to",
        Directions::Down => "down from",
        Directions::Both | Directions::Duplex => "up and down with",
    };
    let length = match (plan.amount_bytes(), plan.time) {
        (Some(bytes), None) => format_size(bytes),
        (Some(bytes), Some(time)) => {
            format!("{} or {}", format_size(bytes), format_time(time.as_secs_f64()))
        }
        (None, Some(time)) => format_time(time.as_secs_f64()),
        (None, None) => "until it ends or Ctrl-C".into(),
    };
    let mut parts = vec![counted(plan.streams.into(), "stream"), length];
    parts.extend(plan.rate_bits_per_second.map(|rate| format!("at {}", format_rate(rate as f64))));
    parts.extend(
        plan.length_bytes.filter(|_| plan.is_udp()).map(|bytes| format!("{bytes}-byte datagrams")),
    );
    format!("Testing {} {way} {}: {}", plan.transport.name(), started.target, parts.join(", "))
}

pub fn interval_line(event: &IntervalEvent) -> String {
    let interval = &event.total;
    let mut details = Vec::new();
    if let Some(tcp) = &interval.tcp {
        details.push(format!(
            "{}, round trip {}",
            counted(tcp.retransmits, "retransmit"),
            format_time(tcp.rtt_seconds)
        ));
    }
    if let Some(udp) = &interval.udp {
        details
            .extend(udp.loss_percent().map(|percent| format!("{} lost", format_percent(percent))));
        details.extend(udp.jitter_seconds.map(|jitter| format!("jitter {}", format_time(jitter))));
    }
    details.extend((interval.basis == Basis::Sender).then(|| "as sent".to_owned()));
    details.extend(event.omitted.then(|| "warm-up, left out".to_owned()));
    let decimals = if interval.end - interval.start < 0.05 { 3 } else { 1 };
    let span = format!("{:.decimals$}-{:.decimals$} s", interval.start, interval.end);
    let (direction, rate) = (event.direction.name(), format_rate(interval.bits_per_second));
    format!("{span:>13}  {direction:<4} {rate:>12}  {}", details.join(", ")).trim_end().to_owned()
}

#[cfg(test)]
#[test]
fn the_graph_is_scaled_from_zero() {
    assert_eq!(graph(&[0.0, 50.0, 98.0, 100.0].into()), "▁▅██");
    assert_eq!(graph(&[0.0, 0.0].into()), "▁▁");
}
