//! SVG text. Colours are classes, so that one picture suits both a light and a dark page.

use std::fmt::Write;

/// For a page or a file, and for a phone.
const WIDTHS: [f64; 2] = [720.0, 320.0];
pub const MARGIN: f64 = 16.0;
pub const COLOURS: usize = 8;

const MIN_CHARACTER_WIDTH: f64 = 4.0;

/// Hues that stay apart under colour blindness. No CSS variables: image converters do not know
/// them, whereas they skip the media query and draw the light theme.
pub const STYLE: &str = "\
.gp{font-family:system-ui,sans-serif;font-size:12px;fill:#1f2328}.gp .bg{fill:#fff}\
.gp .h{font-size:14px;font-weight:600}.gp .m{fill:#59636e}\
.gp .mid{text-anchor:middle}.gp .end{text-anchor:end}\
.gp .grid{stroke:#e1e5ea}.gp .ink{stroke:#1f2328;stroke-width:1.5;fill:none}\
.gp .line,.gp .thin{stroke:currentColor;fill:none;stroke-width:2;stroke-linejoin:round}\
.gp .thin{stroke-width:1.2}.gp .dot{fill:currentColor}.gp .soft{fill:currentColor;opacity:.6}\
.gp .dark{fill:#111}.gp .light{fill:#fff}\
.gp .c0{color:#0072b2}.gp .c1{color:#d55e00}.gp .c2{color:#009e73}.gp .c3{color:#b8599a}\
.gp .c4{color:#c48a00}.gp .c5{color:#3d9fd9}.gp .c6{color:#6e7781}.gp .c7{color:#6f42c1}\
@media(prefers-color-scheme:dark){.gp{fill:#e6edf3}.gp .bg{fill:#0d1117}.gp .m{fill:#9198a1}\
.gp .grid{stroke:#2a313c}.gp .ink{stroke:#e6edf3}.gp .c0{color:#4a9eea}.gp .c1{color:#f5823c}\
.gp .c2{color:#2fc79b}.gp .c3{color:#e590c5}.gp .c4{color:#e8c233}.gp .c5{color:#9adcf7}\
.gp .c6{color:#a5aeb8}.gp .c7{color:#b392f0}}";

/// `text` as the content of an XML or HTML element or attribute.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            // XML cannot hold these at all.
            c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => escaped.push(' '),
            c => escaped.push(c),
        }
    }
    escaped
}

/// A generous guess at 12 px, since the viewer chooses the font.
pub fn text_width(text: &str) -> f64 {
    let width = |character| match character {
        ' ' | ',' | '.' | ':' | ';' | '/' | '-' | 'i' | 'j' | 'l' => MIN_CHARACTER_WIDTH,
        'f' | 'r' | 't' | '(' | ')' => 5.0,
        // From U+2E80 on are East Asian scripts and emoji.
        'm' | 'w' | 'M' | 'W' | '=' | '@' | '%' | '…' | '\u{2e80}'.. => 11.5,
        'A'..='Z' => 8.6,
        _ => 7.6,
    };
    text.chars().map(width).sum()
}

/// `text` with its middle cut out until it fits: names tend to differ at their ends.
pub fn fit(text: &str, width: f64) -> String {
    let all: Vec<char> = text.chars().collect();
    let keeping = |count: usize| match count == all.len() {
        true => text.to_owned(),
        false => {
            let (head, tail) = (&all[..count.div_ceil(2)], &all[all.len() - count / 2..]);
            head.iter().chain(&['…']).chain(tail).collect()
        }
    };
    let max_chars = all.len().min((width / MIN_CHARACTER_WIDTH).ceil() as usize);
    (0..=max_chars)
        .rev()
        .map(keeping)
        .find(|cut| text_width(cut) <= width + 0.5)
        .unwrap_or_default()
}

/// A coordinate, to the tenth of a pixel that keeps files small.
fn px(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// One picture, laid out in each of [`WIDTHS`].
pub struct Figure {
    title: String,
    canvases: [Canvas; 2],
}

impl Figure {
    pub(super) fn new(title: &str, subtitle: &str, draw: impl Fn(&mut Canvas)) -> Self {
        let canvases = WIDTHS.map(|width| {
            let mut canvas = Canvas { width, height: 10.0, body: String::new() };
            canvas.paragraph("h", title, 0.76);
            canvas.paragraph("m", subtitle, 1.0);
            canvas.height += 8.0;
            draw(&mut canvas);
            canvas
        });
        Self { title: title.into(), canvases }
    }

    /// Both layouts as elements of a page, whose style sheet has [`STYLE`] and shows one.
    pub fn to_html(&self) -> String {
        let classes = ["gp wide", "gp narrow"].into_iter().enumerate();
        classes.map(|(layout, class)| document(&[self], layout, class, "")).collect()
    }
}

/// Drawn from the top down.
pub(super) struct Canvas {
    pub width: f64,
    /// Of what has been laid out so far.
    pub height: f64,
    body: String,
}

impl Canvas {
    pub fn is_narrow(&self) -> bool {
        self.width < WIDTHS[0]
    }

    /// Text in up to three lines. `fill` is the share of a line that a larger font leaves.
    pub fn paragraph(&mut self, class: &str, text: &str, fill: f64) {
        const MAX_LINES: usize = 3;
        let (room, mut lines) = (fill * (self.width - MARGIN), Vec::<String>::new());
        for word in text.split(' ') {
            let is_last = lines.len() == MAX_LINES;
            match lines
                .last_mut()
                .filter(|line| is_last || text_width(line) + text_width(word) < room)
            {
                Some(line) => *line += &format!(" {word}"),
                None => lines.push(word.into()),
            }
        }
        for line in lines {
            self.text(MARGIN, self.height + 14.0, class, &fit(&line, room + MIN_CHARACTER_WIDTH));
            self.height += 18.0;
        }
    }

    /// `attributes` is markup; `tooltip` is text, shown under the pointer.
    fn element(&mut self, name: &str, class: &str, attributes: &str, tooltip: &str) {
        let _ = write!(self.body, "<{name} class=\"{class}\" {attributes}");
        let _ = match tooltip {
            "" => writeln!(self.body, "/>"),
            _ => writeln!(self.body, "><title>{}</title></{name}>", escape(tooltip)),
        };
    }

    pub fn text(&mut self, x: f64, y: f64, class: &str, text: &str) {
        let (x, y, text) = (px(x), px(y), escape(text));
        let _ = writeln!(self.body, r#"<text class="{class}" x="{x}" y="{y}">{text}</text>"#);
    }

    /// The title of a vertical axis, centred on `y`.
    pub fn vertical_text(&mut self, y: f64, text: &str) {
        let _ = write!(self.body, r#"<g transform="translate(26 {}) rotate(-90)">"#, px(y));
        self.text(0.0, 0.0, "mid", text);
        self.body.push_str("</g>");
    }

    /// A line through each list of points.
    pub fn path(&mut self, class: &str, strokes: &[&[(f64, f64)]]) {
        let mut path = String::new();
        for (index, (x, y)) in strokes.iter().flat_map(|points| points.iter().enumerate()) {
            let _ = write!(path, "{}{} {}", if index == 0 { 'M' } else { 'L' }, px(*x), px(*y));
        }
        self.element("path", class, &format!(r#"d="{path}""#), "");
    }

    pub fn circle(&mut self, (x, y): (f64, f64), radius: f64, class: &str, tooltip: &str) {
        let (x, y) = (px(x), px(y));
        self.element("circle", class, &format!(r#"cx="{x}" cy="{y}" r="{radius}""#), tooltip);
    }

    /// `area` is left, top, width and height. Without `fill`, the class gives the colour.
    pub fn rect(&mut self, area: [f64; 4], class: &str, fill: Option<[u8; 3]>, tooltip: &str) {
        let [x, y, width, height] = area.map(px);
        let fill = fill.map(|[r, g, b]| format!(r##" fill="#{r:02x}{g:02x}{b:02x}""##));
        let place = format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#);
        self.element("rect", class, &(place + &fill.unwrap_or_default()), tooltip);
    }

    /// A key to the colours, in as many rows as it needs.
    pub fn legend(&mut self, names: &[String]) {
        let mut x = MARGIN;
        for (colour, name) in names.iter().enumerate() {
            let name = fit(name, self.width - 3.0 * MARGIN - 2.0);
            if x + 15.0 + text_width(&name) > self.width - MARGIN {
                (x, self.height) = (MARGIN, self.height + 18.0);
            }
            self.circle((x + 5.0, self.height + 6.0), 5.0, &coloured("dot", colour), "");
            self.text(x + 15.0, self.height + 10.0, "", &name);
            x += 32.0 + text_width(&name);
        }
        self.height += if names.is_empty() { 0.0 } else { 20.0 };
    }
}

pub fn coloured(class: &str, colour: usize) -> String {
    format!("{class} c{}", colour % COLOURS)
}

/// The figures, one below the other, as an SVG file.
pub fn to_svg(figures: &[&Figure]) -> String {
    document(figures, 0, "gp", &format!("<style>{STYLE}</style>\n"))
}

fn document(figures: &[&Figure], layout: usize, class: &str, style: &str) -> String {
    let (mut body, mut height, width) = (String::new(), 0.0, WIDTHS[layout]);
    for canvas in figures.iter().map(|figure| &figure.canvases[layout]) {
        let _ = writeln!(body, "<g transform=\"translate(0 {height})\">\n{}</g>", canvas.body);
        height += canvas.height.ceil();
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"{class}\" width=\"{width}\" \
         height=\"{height}\" viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{}\">\n\
         {style}<rect class=\"bg\" width=\"{width}\" height=\"{height}\"/>\n\
         {body}</svg>\n",
        escape(&Vec::from_iter(figures.iter().map(|figure| figure.title.as_str())).join("; "))
    )
}
