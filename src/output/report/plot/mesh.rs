//! A mesh as a heat map, from each row to each column.

use super::{
    axis::{Axis, extent},
    heat_map::{colour, draw_colour_bar, right},
    svg::{Canvas, Figure, fit, text_width},
};
use crate::output::{Unit, mesh::title};
use model::{mesh::Mesh, units::three_digits};

/// With more hosts, a tooltip for each pair would take megabytes, and like neighbours are joined.
const MAX_WITH_TOOLTIPS: usize = 64;
const SHADES: f64 = 24.0;
const LINE_HEIGHT: f64 = 13.0;

/// `None` if no pair has the mesh's metric.
pub fn mesh(mesh: &Mesh, unit: Unit) -> Option<Figure> {
    let figures = || mesh.pairs.iter().filter_map(|pair| pair.figures.of(mesh.metric));
    figures().next()?;
    let scale = Axis::linear(unit.name, 0.0, unit.scale(extent(figures()).1));
    let subtitle =
        format!("{}, from each row to each column; grey failed", unit.caption(&unit.subject()));
    Some(Figure::new(&title(mesh), &subtitle, |figure| draw(figure, mesh, &scale, unit)))
}

fn draw(figure: &mut Canvas, mesh: &Mesh, scale: &Axis, unit: Unit) {
    let room = if figure.is_narrow() { 64.0 } else { 140.0 };
    let (hosts, is_large) = (mesh.hosts.len() as f64, mesh.hosts.len() > MAX_WITH_TOOLTIPS);
    let label = |place: usize| format!("{} ({})", fit(&mesh.hosts[place], room), place + 1);
    let left = 24.0 + extent((0..mesh.hosts.len()).map(|place| text_width(&label(place)))).1;
    let (top, width) = (figure.height + 26.0, ((right(figure) - left) / hosts).min(96.0));
    let (height, gap) = (width.min(30.0), if width > 12.0 { 1.0 } else { 0.0 });

    let mut cells = Vec::from_iter(
        mesh.pairs
            .iter()
            .zip(mesh.ends().unwrap_or_default())
            .filter(|(pair, _)| !pair.is_due())
            .map(|(pair, cell)| {
                let value = pair.figures.of(mesh.metric);
                let share = value.map(|value| scale.place(unit.scale(value), 0.0, 1.0));
                (
                    pair,
                    cell,
                    value,
                    share.map(
                        |share| if is_large { (share * SHADES).round() / SHADES } else { share },
                    ),
                )
            }),
    );
    cells.retain(|(pair, _, value, _)| value.is_some() || pair.error.is_some());
    for run in cells.chunk_by(|one, next| {
        is_large && (one.1.0, one.1.1 + 1, one.3) == (next.1.0, next.1.1, next.3)
    }) {
        let (pair, (row, column), value, share) = run[0];
        let (x, y) = (left + column as f64 * width, top + row as f64 * height);
        let outcome =
            value.map(|value| unit.text(value)).or(pair.error.clone()).unwrap_or_default();
        let tooltip = if is_large {
            String::new()
        } else {
            format!("{} to {}: {outcome}", pair.from, pair.to)
        };
        let area = [
            x + gap,
            y + gap,
            run.len() as f64 * width - 2.0 * gap + 0.2,
            height - 2.0 * gap + 0.2,
        ];
        figure.rect(area, "cell", Some(share.map_or([150; 3], colour)), &tooltip);
        let text = value.map_or("failed".into(), |value| three_digits(unit.scale(value)));
        if text_width(&text) < width {
            let ink = if share.is_none_or(|share| share > 0.48) { "mid dark" } else { "mid light" };
            figure.text(x + width / 2.0, y + height / 2.0 + 4.0, ink, &text);
        }
    }
    for place in (0..mesh.hosts.len()).step_by((LINE_HEIGHT / height).ceil() as usize) {
        figure.text(left - 8.0, top + (place as f64 + 0.5) * height + 4.0, "m end", &label(place));
    }
    let has_room = mesh.hosts.iter().all(|host| text_width(host) < width);
    for place in (0..mesh.hosts.len()).step_by((26.0 / width).ceil() as usize) {
        let heading = if has_room { mesh.hosts[place].clone() } else { (place + 1).to_string() };
        figure.text(left + (place as f64 + 0.5) * width, top - 8.0, "m mid", &heading);
    }
    let bar = (hosts * height).clamp(110.0, 240.0);
    draw_colour_bar(figure, scale, top, bar);
    figure.height = top + (hosts * height).max(bar) + 16.0;
}
