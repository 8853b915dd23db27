//! Before and after: two bars for each figure, under what changed in words.

use super::svg::{Canvas, Figure, MARGIN, coloured};

const BAR_HEIGHT: f64 = 14.0;

pub struct Pair {
    pub words: String,
    /// Each with its text.
    pub values: [(f64, String); 2],
}

pub fn before_and_after(names: &[String; 2], subtitle: &str, pairs: &[Pair]) -> Figure {
    Figure::new("Before and after", subtitle, |figure| draw(figure, names, pairs))
}

fn draw(figure: &mut Canvas, names: &[String; 2], pairs: &[Pair]) {
    let longest_bar = figure.width - 2.0 * MARGIN - 90.0;
    figure.legend(names);
    for Pair { words, values } in pairs {
        figure.height += 4.0;
        figure.paragraph("", words, 1.0);
        figure.height += 4.0;
        let longest = values[0].0.max(values[1].0).max(f64::MIN_POSITIVE);
        for (colour, (value, text)) in values.iter().enumerate() {
            let length = (longest_bar * (value / longest)).max(1.0);
            let tooltip = format!("{}: {text}", names[colour]);
            figure.rect(
                [MARGIN, figure.height, length, BAR_HEIGHT],
                &coloured("dot", colour),
                None,
                &tooltip,
            );
            figure.text(MARGIN + length + 6.0, figure.height + 11.0, "m", text);
            figure.height += BAR_HEIGHT + 3.0;
        }
    }
    figure.height += 16.0;
}
