//! Rate against one varied amount, with a line for each value of a second dimension.

use super::{
    axis::{Axis, extent},
    axis_title,
    chart::{self, Point, Trace},
    highest_shown, panels,
    svg::{COLOURS, Figure},
    tooltip,
};
use crate::output::{
    Unit,
    study::{Dimension, Entry, Grid},
};

/// Where each value of an amount lies along the axis, and that axis.
fn x_axis(dimension: &Dimension) -> Option<(Vec<f64>, Axis)> {
    let amounts = dimension.amounts().filter(|amounts| amounts.len() > 1)?;
    let (low, high) = extent(amounts.iter().copied());
    let (places, scale): (Vec<_>, _) = if high.is_infinite() {
        let rank = |amount: &f64| amounts.iter().filter(|other| *other < amount).count() as f64;
        (amounts.iter().map(rank).collect(), ", evenly spaced")
    } else if low > 0.0 && high >= 8.0 * low {
        (amounts.iter().map(|amount| amount.log2()).collect(), ", log scale")
    } else {
        (amounts.clone(), "")
    };
    let label = |index: usize| match amounts[index].is_finite() {
        true => dimension.values[index].clone(),
        false => "unlimited".into(),
    };
    let mut ticks: Vec<_> = places.iter().enumerate().map(|(i, x)| (*x, label(i))).collect();
    ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
    Some((places, Axis::of_ticks(format!("{}{scale}", dimension.title()), ticks)))
}

/// Nothing unless an amount was varied. Further dimensions get a figure for each value.
pub fn curves(grid: &Grid, unit: Unit) -> Vec<Figure> {
    let dimensions = || grid.dimensions.iter().enumerate();
    let Some((along, (places, x_axis))) = dimensions().find_map(|(d, dim)| Some((d, x_axis(dim)?)))
    else {
        return Vec::new();
    };
    let lines =
        dimensions().find(|(d, dim)| *d != along && (2..=COLOURS).contains(&dim.values.len()));
    let names: Vec<_> =
        lines.iter().flat_map(|(_, dim)| (0..dim.values.len()).map(|v| dim.label(v))).collect();
    let drawn: Vec<_> = [along].into_iter().chain(lines.map(|(d, _)| d)).collect();
    let y_axis = Axis::linear(axis_title(unit), 0.0, highest_shown(grid, unit));
    let point = |entry: &&Entry| {
        let summary = entry.summary?;
        Some(Point {
            x: places[entry.place[along]],
            y: unit.scale(summary.mean),
            bar: summary.ci95.map(|ends| ends.map(|rate| unit.scale(rate))),
            tooltip: tooltip(&grid.label(entry), summary, unit),
        })
    };
    let draw = |(shared, entries): (String, Vec<&Entry>)| {
        let trace = |colour| {
            let on_line =
                entries.iter().filter(|e| lines.is_none_or(|(d, _)| e.place[d] == colour));
            let mut points: Vec<_> = on_line.filter_map(point).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            Trace { colour, points }
        };
        let title = format!("{} by {}{shared}", grid.subject(), grid.dimensions[along].name);
        let traces: Vec<_> = (0..names.len().max(1)).map(trace).collect();
        Figure::new(&title, "Means, with their 95% confidence intervals", |figure| {
            figure.legend(&names);
            chart::draw(figure, &x_axis, &y_axis, &traces);
        })
    };
    panels(grid, &drawn).into_iter().map(draw).collect()
}
