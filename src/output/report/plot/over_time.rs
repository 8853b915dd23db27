//! A metric as time passes: from run to run, and from day to day.

use super::{
    axis::{Axis, extent},
    axis_title,
    chart::{self, Point, Trace},
    svg::{COLOURS, Figure},
};
use crate::output::{Unit, study::Grid};
use jiff::civil::Date;
use model::{series::Summary, text::counted};

fn y_axis(traces: &[Trace], unit: Unit) -> Axis {
    let tops = traces.iter().flat_map(|t| &t.points).map(|p| p.bar.map_or(p.y, |[_, high]| high));
    Axis::linear(axis_title(unit), 0.0, extent(tops).1)
}

fn highest_x(traces: &[Trace]) -> f64 {
    extent(traces.iter().flat_map(|trace| &trace.points).map(|point| point.x)).1
}

/// The figure of each run in the order run, which shows drift. Nothing for a large or short study.
pub fn in_order(grid: &Grid, unit: Unit) -> Option<Figure> {
    grid.measured().find(|(_, summary)| summary.n > 3 && grid.entries.len() <= COLOURS)?;
    let traces = grid.measured().enumerate().map(|(colour, (entry, _))| {
        let complete = entry.cell.runs.iter().zip(1..).filter(|(run, _)| run.is_complete());
        let points = complete.filter_map(|(run, number)| {
            let rate = unit.metric.of(run, entry.direction)?;
            let tooltip = format!("run {number}: {}", unit.text(rate));
            Some(Point { x: f64::from(number), y: unit.scale(rate), bar: None, tooltip })
        });
        Trace { colour, points: points.collect() }
    });
    let traces: Vec<_> = traces.collect();
    let ticks = (1..=highest_x(&traces) as u32).map(|n| (f64::from(n), n.to_string())).collect();
    let (x_axis, key) = (
        Axis::of_ticks("run", ticks),
        format!("The {} of each run, in the order run", unit.noun()),
    );
    Some(Figure::new("Run by run", &key, |figure| {
        figure.legend(&grid.measured().map(|(entry, _)| grid.label(entry)).collect::<Vec<_>>());
        chart::draw(figure, &x_axis, &y_axis(&traces, unit), &traces);
    }))
}

/// The median of each day, with a bar from its slowest run to its fastest.
pub fn by_day(path: &str, days: &[(Date, Summary)], unit: Unit) -> Option<Figure> {
    let (first, _) = days.first()?;
    let x = |date: &Date| (date.duration_since(*first).as_hours() / 24) as f64;
    let point = |(date, day): &(Date, Summary)| Point {
        x: x(date),
        y: unit.scale(day.median),
        bar: (day.n > 1).then(|| [day.min, day.max].map(|rate| unit.scale(rate))),
        tooltip: format!("{date}: {}, {}", unit.text(day.median), counted(day.n as u64, "run")),
    };
    let traces = [Trace { colour: 0, points: days.iter().map(point).collect() }];
    let x_axis = Axis::of_ticks("day", days.iter().map(|(d, _)| (x(d), d.to_string())).collect());
    let ends =
        if unit.metric.higher_is_better() { "slowest and fastest" } else { "best and worst" };
    Some(Figure::new(&format!("Each day's median, {ends} run"), path, |figure| {
        chart::draw(figure, &x_axis, &y_axis(&traces, unit), &traces);
    }))
}
