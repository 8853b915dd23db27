//! Round trips as a cumulative distribution, through the percentiles that a run keeps.

use super::{
    RunGroup,
    axis::{Axis, extent},
    axis_title,
    chart::{self, Point, Trace},
    svg::{COLOURS, Figure},
};
use crate::output::Unit;
use model::{Direction, Metric, Quantiles, Run};

const MAX_LINES_PER_COLOUR: usize = 10;

fn quantiles(run: &Run, direction: Direction) -> Option<Quantiles> {
    match &run.transactions {
        Some(all) => all.round_trips().filter(|_| direction == Direction::Up),
        None => run.flow(direction)?.latency?.loaded,
    }
}

pub fn distribution(groups: &[RunGroup]) -> Option<Figure> {
    let timed = groups.iter().filter_map(|group| {
        let all = group.runs.iter().filter_map(|run| quantiles(run, group.direction));
        let all: Vec<_> = all.take(MAX_LINES_PER_COLOUR).collect();
        (!all.is_empty()).then(|| (group.name.clone(), all))
    });
    let (names, lines): (Vec<_>, Vec<_>) = timed.take(COLOURS).unzip();
    let points = |one: &Quantiles| one.percentiles().filter(|(_, seconds)| *seconds > 0.0);
    let all_seconds = || lines.iter().flatten().flat_map(points).map(|(_, seconds)| seconds);
    all_seconds().next()?;
    let unit = Unit::choose(Metric::Latency, all_seconds());
    let (low, high) = extent(all_seconds().map(|seconds| unit.scale(seconds)));
    let is_wide = high >= 8.0 * low;
    let x_axis = match is_wide {
        true => Axis::logarithmic(axis_title(unit) + ", log scale", low, high),
        false => Axis::linear(axis_title(unit), low, high),
    };
    let point = |(percent, seconds): (f64, f64)| Point {
        x: if is_wide { unit.scale(seconds).log10() } else { unit.scale(seconds) },
        y: percent,
        bar: None,
        tooltip: format!("{percent}% took up to {}", unit.text(seconds)),
    };
    let traces = lines.iter().enumerate().flat_map(|(colour, runs)| {
        runs.iter().map(move |one| Trace { colour, points: points(one).map(point).collect() })
    });
    let key = "The share of round trips that took no longer; each dot is a measured percentile";
    let traces = Vec::from_iter(traces);
    Some(Figure::new("Distribution of the round trip", key, |figure| {
        figure.legend(&names);
        chart::draw(figure, &x_axis, &Axis::linear("share (%)", 0.0, 100.0), &traces);
    }))
}
