//! Rate, round trip and loss within a run, over one time axis.

use super::{
    RunGroup,
    axis::{Axis, extent},
    axis_title,
    chart::{self, Trace},
    svg::{COLOURS, Figure},
};
use crate::output::Unit;
use model::{Direction, Flow, Interval, LatencySource, Metric, Run};

/// More steps than this would be narrower than two pixels.
const MAX_STEPS: usize = 300;
const MAX_LINES_PER_COLOUR: usize = 10;

fn coarsened(intervals: &[Interval]) -> Vec<Interval> {
    let chunks = intervals.chunks(intervals.len().div_ceil(MAX_STEPS).max(1));
    chunks.filter_map(|chunk| chunk.iter().cloned().reduce(|a, b| a.joined(&b))).collect()
}

/// The intervals that hold `metric`.
fn intervals_of(run: &Run, direction: Direction, metric: Metric) -> Vec<Interval> {
    let intervals = match metric.is_of_transactions(&run.plan) {
        true => run
            .transactions
            .as_ref()
            .filter(|_| direction == Direction::Up)
            .map(|all| &all.intervals),
        false => run.flow(direction).map(|flow| &flow.intervals),
    };
    coarsened(intervals.map_or(&[], Vec::as_slice))
}

/// The start, end and figure of each interval that has one.
fn levels(run: &Run, direction: Direction, metric: Metric) -> Vec<(f64, f64, f64)> {
    let intervals = intervals_of(run, direction, metric);
    if metric == Metric::Loss {
        let total = run.flow(direction).map(|flow| flow.total.clone()).unwrap_or_default();
        let flow = Flow { intervals, total, ..Flow::default() };
        return flow
            .loss_by_interval()
            .into_iter()
            .map(|(one, loss)| (one.start, one.end, loss))
            .collect();
    }
    let figure = |one: &Interval| match metric {
        Metric::Rate => Some(one.bits_per_second),
        Metric::Latency => one.round_trip().map(|(_, seconds)| seconds),
        Metric::Retransmits => one.tcp.map(|tcp| tcp.retransmits as f64),
        _ => one.transactions_per_second(),
    };
    intervals.iter().filter_map(|one| Some((one.start, one.end, figure(one)?))).collect()
}

/// A panel for each metric that was measured, with a line for each run.
pub fn over_time(groups: &[RunGroup]) -> Option<Figure> {
    let shown = &groups[..groups.len().min(COLOURS)];
    let lines = || {
        shown.iter().enumerate().flat_map(|(colour, group)| {
            group
                .runs
                .iter()
                .take(MAX_LINES_PER_COLOUR)
                .map(move |run| (colour, *run, group.direction))
        })
    };
    let panel = |metric: Metric| {
        let all =
            Vec::from_iter(lines().map(|(colour, run, way)| (colour, levels(run, way, metric))));
        let unit = Unit::choose(metric, all.iter().flat_map(|(_, one)| one).map(|one| one.2));
        let steps = |(colour, levels): (usize, Vec<(f64, f64, f64)>)| {
            chart::steps(
                colour,
                levels.into_iter().map(|(start, end, y)| (start, end, unit.scale(y))),
            )
        };
        let traces: Vec<Trace> = all.into_iter().flat_map(steps).collect();
        let title = match metric {
            Metric::Retransmits => "retransmits".into(),
            Metric::Transactions => "transactions/s".into(),
            _ => axis_title(unit),
        };
        (!traces.is_empty()).then_some((title, traces))
    };
    let order =
        [Metric::Transactions, Metric::Rate, Metric::Latency, Metric::Loss, Metric::Retransmits];
    let panels: Vec<_> = order.into_iter().filter_map(panel).collect();
    let points = panels.iter().flat_map(|(_, traces)| traces).flat_map(|trace| &trace.points);
    let (_, end) = extent(points.map(|point| point.x));
    panels.first()?;

    let mut subtitle = match (lines().count(), groups.iter().map(|group| group.runs.len()).sum()) {
        (drawn, all) if drawn < all => format!("Each interval; {drawn} of {all} lines"),
        _ => "Each interval, one line for each run".into(),
    };
    let mut timed = lines().flat_map(|(_, run, way)| intervals_of(run, way, Metric::Latency));
    if timed.any(|one| one.round_trip().is_some_and(|(source, _)| source != LatencySource::Probe)) {
        subtitle += "; some or all round trips are TCP's estimate";
    }
    let with = if panels.len() > 1 { ", with latency and loss" } else { "" };
    Some(Figure::new(&format!("Throughput over time{with}"), &subtitle, |figure| {
        figure.legend(&Vec::from_iter(shown.iter().map(|group| group.name.clone())));
        chart::draw_stacked(figure, &Axis::up_to("time (s)", end), &panels);
    }))
}
