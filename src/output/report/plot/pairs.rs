//! Before and after: two bars for each figure, under what changed in words.

use super::svg::{Figure, MARGIN, WIDTH, coloured, fit};

const BAR_HEIGHT: f64 = 14.0;
const LONGEST_BAR: f64 = WIDTH - 2.0 * MARGIN - 110.0;

pub struct Pair {
    pub words: String,
    /// Each with its text.
    pub values: [(f64, String); 2],
}

pub fn before_and_after(names: &[String; 2], subtitle: &str, pairs: &[Pair]) -> Figure {
    let mut figure = Figure::new("Before and after", subtitle);
    figure.legend(names);
    for Pair { words, values } in pairs {
        figure.text(MARGIN, figure.height + 18.0, "", &fit(words, 1.15 * (WIDTH - 2.0 * MARGIN)));
        figure.height += 26.0;
        let longest = values[0].0.max(values[1].0).max(f64::MIN_POSITIVE);
        for (colour, (value, text)) in values.iter().enumerate() {
            let length = (LONGEST_BAR * (value / longest)).max(1.0);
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
    figure
}
