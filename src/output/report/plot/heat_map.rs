//! Mean rate over two varied settings, as coloured cells.

use super::{
    axis::{Axis, extent},
    panels,
    svg::{Canvas, Figure, fit, text_width},
    tooltip,
};
use crate::output::{
    Unit,
    study::{Entry, Grid},
};
use model::units::three_digits;

/// Along either side; a tag can have a new value in every run.
const MAX_VALUES: usize = 60;
const COLOUR_BAR_STEPS: usize = 20;

/// Dark blue through green to yellow: lightness rises evenly, so it also reads in grey.
const RAMP: [[f64; 3]; 5] = [
    [38.0, 24.0, 90.0],
    [48.0, 84.0, 146.0],
    [30.0, 142.0, 140.0],
    [104.0, 198.0, 100.0],
    [250.0, 230.0, 70.0],
];

pub(super) fn colour(share: f64) -> [u8; 3] {
    let position = share * (RAMP.len() - 1) as f64;
    let (below, above) = (RAMP[position.floor() as usize], RAMP[position.ceil() as usize]);
    [0, 1, 2].map(|i| (below[i] + (above[i] - below[i]) * position.fract()) as u8)
}

/// Where the cells end, and the colour bar's room begins.
pub(super) fn right(figure: &Canvas) -> f64 {
    figure.width - if figure.is_narrow() { 62.0 } else { 96.0 }
}

pub(super) fn draw_colour_bar(figure: &mut Canvas, scale: &Axis, top: f64, height: f64) {
    let left = right(figure) + if figure.is_narrow() { 8.0 } else { 20.0 };
    let step = height / COLOUR_BAR_STEPS as f64;
    for index in 0..COLOUR_BAR_STEPS {
        let shade = colour(1.0 - (index as f64 + 0.5) / COLOUR_BAR_STEPS as f64);
        // Each overlaps the next, or seams show.
        let area = [left, top + index as f64 * step, 14.0, step + 0.6];
        figure.rect(area, "key", Some(shade), "");
    }
    figure.text(left, top - 12.0, "", &scale.title);
    for (value, label) in &scale.ticks {
        figure.text(left + 20.0, scale.place(*value, top + height, top) + 4.0, "m", label);
    }
}

fn draw(figure: &mut Canvas, grid: &Grid, entries: &[&Entry], scale: &Axis, unit: Unit) {
    let (across, down) = (&grid.dimensions[0], &grid.dimensions[1]);
    let (room, right) = (if figure.is_narrow() { 50.0 } else { 160.0 }, right(figure));
    let left = 48.0 + extent(down.values.iter().map(|value| text_width(value))).1.min(room);
    let (top, rows) = (figure.height + 8.0, down.values.len() as f64);
    let width = (right - left) / across.values.len() as f64;
    let height = (160.0 / rows).max(if rows > 12.0 { 20.0 } else { 34.0 });
    // The first value is at the bottom, as on any axis.
    let row_top = |row: usize| top + (rows - 1.0 - row as f64) * height;
    for entry in entries {
        let (x, y) = (left + entry.place[0] as f64 * width, row_top(entry.place[1]));
        let (text, ink) = match entry.summary {
            Some(summary) => {
                let share = scale.place(unit.scale(summary.mean), 0.0, 1.0);
                let area = [x + 1.0, y + 1.0, (width - 2.0).max(1.0), height - 2.0];
                let tooltip = tooltip(&grid.label(entry), summary, unit);
                figure.rect(area, "cell", Some(colour(share)), &tooltip);
                let ink = if share > 0.48 { "mid dark" } else { "mid light" };
                (three_digits(unit.scale(summary.mean)), ink)
            }
            None => (if entry.cell.failed > 0 { "failed" } else { "" }.into(), "mid m"),
        };
        if text_width(&text) < width {
            figure.text(x + width / 2.0, y + height / 2.0 + 4.0, ink, &text);
        }
    }
    for (row, value) in down.values.iter().enumerate() {
        figure.text(left - 8.0, row_top(row) + height / 2.0 + 4.0, "m end", &fit(value, room));
    }
    figure.vertical_text(top + rows * height / 2.0, &fit(&down.title(), rows * height + 40.0));
    draw_colour_bar(figure, scale, top, (rows * height).min(240.0));
    figure.height = top + rows * height;
    let label = |value: &String| fit(value, (width - 10.0).max(56.0));
    let ticks =
        across.values.iter().zip(0..).map(|(v, i)| (f64::from(i) + 0.5, label(v))).collect();
    let x_axis = Axis { title: across.title(), low: 0.0, high: across.values.len() as f64, ticks };
    super::chart::draw_x_axis(figure, &x_axis, left, right);
}

/// Nothing unless two settings were varied. Further dimensions get a figure for each value, all
/// on one scale.
pub fn heat_maps(grid: &Grid, unit: Unit) -> Vec<Figure> {
    let [across, down, ..] = &grid.series.design.vary[..] else { return Vec::new() };
    if across.values.len().max(down.values.len()) > MAX_VALUES {
        return Vec::new();
    }
    let (_, highest) = extent(grid.measured().map(|(_, summary)| unit.scale(summary.mean)));
    let scale = Axis::linear(unit.name, 0.0, highest);
    let panel = |(shared, entries): (String, Vec<&Entry>)| {
        let title = format!("{} by {} and {}{shared}", grid.subject(), across.name, down.name);
        Figure::new(&title, &format!("Means in {}", unit.name), |figure| {
            draw(figure, grid, &entries, &scale, unit)
        })
    };
    panels(grid, &[0, 1]).into_iter().map(panel).collect()
}
