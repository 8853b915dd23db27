//! Lines, points and error bars over two axes.

use super::{
    axis::{Axis, extent},
    svg::{Canvas, coloured, text_width},
};

pub const LEFT: f64 = 76.0;
const PLOT_HEIGHT: f64 = 230.0;
const PANEL_HEIGHT: f64 = 140.0;

#[derive(Default)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The ends of its error bar.
    pub bar: Option<[f64; 2]>,
    /// A point with a tip is drawn as a dot; the others only shape the line.
    pub tooltip: String,
}

pub struct Trace {
    pub colour: usize,
    pub points: Vec<Point>,
}

pub(super) fn right(figure: &Canvas) -> f64 {
    figure.width - if figure.is_narrow() { 12.0 } else { 28.0 }
}

/// Draws the ticks and title of a horizontal axis at the figure's foot, and moves the foot down.
pub(super) fn draw_x_axis(figure: &mut Canvas, axis: &Axis, left: f64, right: f64) {
    let bottom = figure.height;
    let mut free_from = 0.0;
    for (value, label) in &axis.ticks {
        let (x, half) = (axis.place(*value, left, right), text_width(label) / 2.0);
        if x - half >= free_from {
            figure.path("grid", &[&[(x, bottom), (x, bottom + 5.0)]]);
            figure.text(x.min(figure.width - half), bottom + 18.0, "m mid", label);
            free_from = x + half + 8.0;
        }
    }
    let middle = ((left + right) / 2.0).min(figure.width - text_width(&axis.title) / 2.0);
    figure.text(middle, bottom + 38.0, "mid", &axis.title);
    figure.height += 52.0;
}

pub(super) fn draw(figure: &mut Canvas, x_axis: &Axis, y_axis: &Axis, traces: &[Trace]) {
    draw_panel(figure, x_axis, y_axis, traces, PLOT_HEIGHT);
    draw_x_axis(figure, x_axis, LEFT, right(figure));
}

/// Panels one above the other, each with its title and a scale from 0, over one horizontal axis.
pub(super) fn draw_stacked(figure: &mut Canvas, x_axis: &Axis, panels: &[(String, Vec<Trace>)]) {
    for (index, (title, traces)) in panels.iter().enumerate() {
        figure.height += if index == 0 { 0.0 } else { 16.0 };
        let height = if panels.len() == 1 { PLOT_HEIGHT } else { PANEL_HEIGHT };
        let (_, highest) =
            extent(traces.iter().flat_map(|trace| &trace.points).map(|point| point.y));
        draw_panel(figure, x_axis, &Axis::linear(title, 0.0, highest), traces, height);
    }
    draw_x_axis(figure, x_axis, LEFT, right(figure));
}

/// Level steps through `(start, end, value)`, in a trace for each stretch without a gap.
pub(super) fn steps(
    colour: usize,
    levels: impl IntoIterator<Item = (f64, f64, f64)>,
) -> Vec<Trace> {
    let mut traces: Vec<Trace> = Vec::new();
    for (start, end, y) in levels {
        let points = [start, end].map(|x| Point { x, y, ..Point::default() });
        let joins = |trace: &&mut Trace| {
            trace.points.last().is_some_and(|last| start - last.x < (end - start) / 4.0)
        };
        match traces.last_mut().filter(joins) {
            Some(trace) => trace.points.extend(points),
            None => traces.push(Trace { colour, points: points.into() }),
        }
    }
    traces
}

fn draw_panel(figure: &mut Canvas, x_axis: &Axis, y_axis: &Axis, traces: &[Trace], height: f64) {
    let (top, right) = (figure.height + 10.0, right(figure));
    let bottom = top + height;
    let at = |x, y| (x_axis.place(x, LEFT, right), y_axis.place(y, bottom, top));
    for (value, label) in &y_axis.ticks {
        let y = y_axis.place(*value, bottom, top);
        figure.path("grid", &[&[(LEFT, y), (right, y)]]);
        figure.text(LEFT - 8.0, y + 4.0, "m end", label);
    }
    figure.vertical_text((top + bottom) / 2.0, &y_axis.title);
    for Trace { colour, points } in traces {
        let marked = || points.iter().filter(|point| !point.tooltip.is_empty());
        let thin = marked().next().is_none() && traces.len() > 4;
        let line: Vec<_> = points.iter().map(|point| at(point.x, point.y)).collect();
        figure.path(&coloured(if thin { "thin" } else { "line" }, *colour), &[&line]);
        for point in marked() {
            if let Some([low, high]) = point.bar {
                let ((x, y_low), (_, y_high)) = (at(point.x, low), at(point.x, high));
                // A bar that runs off the plot gets no cap there.
                let cap = |y, shown: bool| match shown {
                    true => vec![(x - 4.0, y), (x + 4.0, y)],
                    false => Vec::new(),
                };
                let caps = [cap(y_low, low >= y_axis.low), cap(y_high, high <= y_axis.high)];
                let stem = [(x, y_low), (x, y_high)];
                figure.path(&coloured("thin", *colour), &[&stem, &caps[0], &caps[1]]);
            }
            let radius = if points.len() > 60 { 2.0 } else { 3.5 };
            figure.circle(at(point.x, point.y), radius, &coloured("dot", *colour), &point.tooltip);
        }
    }
    figure.height = bottom;
}
