//! Rate as time passes: within a run, from run to run, and from day to day.

use super::{
    axis::{Axis, extent},
    chart::{self, Point, Trace},
    rate_title,
    svg::{COLOURS, Figure},
};
use crate::output::{Unit, study::Grid};
use jiff::civil::Date;
use model::{Flow, Interval, series::Summary, text::counted};

/// More steps than this would be narrower than two pixels.
const MAX_STEPS: usize = 300;
const MAX_LINES_PER_COLOUR: usize = 10;

fn y_axis(traces: &[Trace], unit: Unit) -> Axis {
    let tops = traces.iter().flat_map(|t| &t.points).map(|p| p.bar.map_or(p.y, |[_, high]| high));
    Axis::linear(rate_title(unit), 0.0, extent(tops).1)
}

fn highest_x(traces: &[Trace]) -> f64 {
    extent(traces.iter().flat_map(|trace| &trace.points).map(|point| point.x)).1
}

/// Each interval as a level step, which is all that is known of it.
fn steps(flow: &Flow, unit: Unit) -> Vec<Point> {
    let chunks = flow.intervals.chunks(flow.intervals.len().div_ceil(MAX_STEPS).max(1));
    let joined = chunks.filter_map(|chunk| chunk.iter().cloned().reduce(|a, b| a.joined(&b)));
    let step = |interval: Interval| {
        let y = unit.scale(interval.bits_per_second);
        [interval.start, interval.end].map(|x| Point { x, y, ..Point::default() })
    };
    joined.flat_map(step).collect()
}

/// A line for each flow, in one colour for each named group of flows.
pub fn throughput(groups: &[(String, Vec<&Flow>)], unit: Unit) -> Option<Figure> {
    let shown = &groups[..groups.len().min(COLOURS)];
    let traces = shown.iter().enumerate().flat_map(|(colour, (_, flows))| {
        let flows = flows.iter().take(MAX_LINES_PER_COLOUR);
        flows.map(move |flow| Trace { colour, points: steps(flow, unit) })
    });
    let traces: Vec<_> = traces.filter(|trace| !trace.points.is_empty()).collect();
    traces.first()?;
    let subtitle = match groups.iter().map(|(_, flows)| flows.len()).sum::<usize>() {
        all if all > traces.len() => {
            format!("The rate in each interval; {} of {all} lines", traces.len())
        }
        _ => "The rate in each interval, one line for each run".into(),
    };
    let mut figure = Figure::new("Throughput over time", &subtitle);
    figure.legend(&shown.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>());
    let mut x_axis = Axis::linear("time (s)", 0.0, highest_x(&traces));
    // A test of 10 s ends at 10.003, which must not stretch the axis to 12.
    x_axis.high = highest_x(&traces).max(1e-6);
    x_axis.ticks.retain(|(time, _)| *time <= x_axis.high * 1.005);
    chart::draw(&mut figure, &x_axis, &y_axis(&traces, unit), &traces);
    Some(figure)
}

/// The rate of each run in the order run, which shows drift. Nothing for a large or short study.
pub fn in_order(grid: &Grid, unit: Unit) -> Option<Figure> {
    grid.measured().find(|(_, summary)| summary.n > 3 && grid.entries.len() <= COLOURS)?;
    let traces = grid.measured().enumerate().map(|(colour, (entry, _))| {
        let complete = entry.cell.runs.iter().zip(1..).filter(|(run, _)| run.is_complete());
        let points = complete.filter_map(|(run, number)| {
            let rate = run.flow(entry.direction)?.total.bits_per_second;
            let tooltip = format!("run {number}: {}", unit.rate(rate));
            Some(Point { x: f64::from(number), y: unit.scale(rate), bar: None, tooltip })
        });
        Trace { colour, points: points.collect() }
    });
    let traces: Vec<_> = traces.collect();
    let mut figure = Figure::new("Run by run", "The rate of each run, in the order run");
    figure.legend(&grid.measured().map(|(entry, _)| grid.label(entry)).collect::<Vec<_>>());
    let ticks = (1..=highest_x(&traces) as u32).map(|n| (f64::from(n), n.to_string())).collect();
    chart::draw(&mut figure, &Axis::of_ticks("run", ticks), &y_axis(&traces, unit), &traces);
    Some(figure)
}

/// The median of each day, with a bar from its slowest run to its fastest.
pub fn by_day(path: &str, days: &[(Date, Summary)], unit: Unit) -> Option<Figure> {
    let (first, _) = days.first()?;
    let x = |date: &Date| (date.duration_since(*first).as_hours() / 24) as f64;
    let point = |(date, day): &(Date, Summary)| Point {
        x: x(date),
        y: unit.scale(day.median),
        bar: (day.n > 1).then(|| [day.min, day.max].map(|rate| unit.scale(rate))),
        tooltip: format!("{date}: {}, {}", unit.rate(day.median), counted(day.n as u64, "run")),
    };
    let traces = [Trace { colour: 0, points: days.iter().map(point).collect() }];
    let x_axis = Axis::of_ticks("day", days.iter().map(|(d, _)| (x(d), d.to_string())).collect());
    let mut figure = Figure::new("Each day's median, slowest and fastest run", path);
    chart::draw(&mut figure, &x_axis, &y_axis(&traces, unit), &traces);
    Some(figure)
}
