//! Plots with one labelled row for each result: the spread of its runs, or its mean as a bar.

use super::{
    axis::{Axis, extent},
    axis_title,
    chart::draw_x_axis,
    highest_shown,
    svg::{Canvas, Figure, MARGIN, coloured, fit, text_width},
    tooltip,
};
use crate::output::{
    Unit,
    study::{Entry, Grid},
};
use model::series::Summary;

const MAX_ROWS: usize = 60;
const MAX_DOTS: usize = 200;
const MAX_LABEL_WIDTH: f64 = 300.0;
const ROW_HEIGHT: f64 = 28.0;

/// The pixel of a figure in its metric's own unit.
type Place<'a> = &'a dyn Fn(f64) -> f64;

struct Rows<'a> {
    grid: &'a Grid<'a>,
    unit: Unit,
    axis: Axis,
    /// The room that is left at the right.
    margin: f64,
}

impl Rows<'_> {
    /// Draws the frame, and has `row` fill each row at its height.
    fn draw(
        &self,
        title: &str,
        subtitle: &str,
        row: impl Fn(&mut Canvas, (&Entry, &Summary), Place, f64),
    ) -> Option<Figure> {
        let Self { grid, unit, axis, margin } = self;
        let shown: Vec<_> = grid.measured().take(MAX_ROWS).collect();
        let title = match grid.measured().count() {
            0 => return None,
            1..=MAX_ROWS => title.into(),
            all => format!("{title} (the first {MAX_ROWS} of {all})"),
        };
        let labels: Vec<_> =
            shown.iter().map(|(e, _)| fit(&grid.label(e), MAX_LABEL_WIDTH)).collect();
        Some(Figure::new(&title, subtitle, |figure| {
            // Without room beside a row, its label stands above it.
            let (left, above) = match figure.is_narrow() {
                true => (MARGIN, 16.0),
                false => {
                    (MARGIN + 12.0 + extent(labels.iter().map(|label| text_width(label))).1, 0.0)
                }
            };
            let (top, right) = (figure.height + 4.0, figure.width - margin);
            let bottom = top + shown.len() as f64 * (ROW_HEIGHT + above) + 8.0;
            for (value, _) in &axis.ticks {
                let x = axis.place(*value, left, right);
                figure.path("grid", &[&[(x, top), (x, bottom)]]);
            }
            let place = |rate| axis.place(unit.scale(rate), left, right);
            for (index, (result, label)) in shown.iter().zip(&labels).enumerate() {
                let y = top + 4.0 + (index + 1) as f64 * (ROW_HEIGHT + above) - ROW_HEIGHT / 2.0;
                match figure.is_narrow() {
                    true => figure.text(left, y - 15.0, "", label),
                    false => figure.text(left - 10.0, y + 4.0, "end", label),
                }
                row(figure, *result, &place, y);
            }
            figure.height = bottom;
            draw_x_axis(figure, axis, left, right);
        }))
    }
}

fn colour_of(entry: &Entry) -> usize {
    entry.place.last().copied().unwrap_or(0)
}

fn draw_interval(figure: &mut Canvas, summary: &Summary, place: Place, y: f64) {
    if let Some([low, high]) = summary.ci95.map(|ends| ends.map(place)) {
        // A bar that runs off the plot gets no cap there.
        let reach = |x| if place(f64::MIN) < x && x < place(f64::MAX) { 4.0 } else { 0.0 };
        let cap = |x| [(x, y - reach(x)), (x, y + reach(x))];
        figure.path("ink", &[&[(low, y), (high, y)], &cap(low), &cap(high)]);
    }
}

/// Every run as a dot. Nothing unless something was repeated.
pub fn spread(grid: &Grid, unit: Unit) -> Option<Figure> {
    grid.measured().find(|(_, summary)| summary.n > 1)?;
    let ends = grid.measured().flat_map(|(_, s)| [[s.min, s.max], s.ci95.unwrap_or([s.mean; 2])]);
    let (low, high) = extent(ends.flatten().map(|rate| unit.scale(rate.max(0.0))));
    let axis = Axis::linear(axis_title(unit), low, high);
    let key =
        "A dot for each run, a ring for an outlier; the mean with its 95% confidence interval";
    let rows = Rows { grid, unit, axis, margin: 36.0 };
    rows.draw("Spread of the runs", key, |figure, (entry, summary), place, y| {
        let stride = summary.n.div_ceil(MAX_DOTS);
        for (index, (run, rate)) in entry.cell.figures(unit.metric, entry.direction).enumerate() {
            let is_outlier = summary.outliers.contains(&run.id);
            if is_outlier || index % stride == 0 {
                // Staggered, so that equal rates do not hide each other.
                let at = (place(rate), y + [0.0, -6.0, 6.0, -3.0, 3.0][index / stride % 5]);
                let class = coloured(if is_outlier { "line" } else { "soft" }, colour_of(entry));
                figure.circle(at, 4.0, &class, &format!("{}: {}", run.id, unit.text(rate)));
            }
        }
        let mean = place(summary.mean);
        figure.path("ink", &[&[(mean, y - 10.0), (mean, y + 10.0)]]);
        draw_interval(figure, summary, place, y);
    })
}

/// Each mean as a bar from zero. Nothing unless there are two to compare.
pub fn bars(grid: &Grid, unit: Unit) -> Option<Figure> {
    grid.measured().nth(1)?;
    let axis = Axis::linear(axis_title(unit), 0.0, highest_shown(grid, unit));
    let rows = Rows { grid, unit, axis, margin: 60.0 };
    let key = "Means, with their 95% confidence intervals";
    rows.draw(&grid.subject(), key, |figure, (entry, summary), place, y| {
        let area = [place(0.0), y - 9.0, place(summary.mean) - place(0.0), 18.0];
        let class = coloured("dot", colour_of(entry));
        figure.rect(area, &class, None, &tooltip(&grid.label(entry), summary, unit));
        draw_interval(figure, summary, place, y);
        let end = place(summary.ci95.map_or(summary.mean, |[_, high]| high));
        figure.text(end + 6.0, y + 4.0, "", &unit.number(summary.mean));
    })
}
