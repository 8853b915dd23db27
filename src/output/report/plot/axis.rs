//! Axes: their range, their ticks and where a value falls.

pub struct Axis {
    /// With the unit.
    pub title: String,
    pub low: f64,
    pub high: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// The range from `low` to `high`, widened to round numbers, with ticks at steps of 1, 2 or 5.
    pub fn linear(title: impl Into<String>, low: f64, high: f64) -> Self {
        let (low, high) = match high - low {
            span if !span.is_finite() || high.abs() < 1e-12 => (0.0, 1.0),
            span if span > high.abs() * 1e-6 => (low, high),
            _ => (low - high.abs() * 1e-3, high + high.abs() * 1e-3),
        };
        let rough = (high - low) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|step| *step >= rough).unwrap_or(10.0 * power);
        let decimals = (-(step.log10() + 1e-9).floor()).max(0.0) as usize;
        let (first, last) = ((low / step).floor() as i64, (high / step).ceil() as i64);
        let values = (first..=last).map(|index| index as f64 * step);
        let ticks = values.map(|value| (value, format!("{value:.decimals$}"))).collect();
        Self { title: title.into(), low: first as f64 * step, high: last as f64 * step, ticks }
    }

    /// From 0 to exactly `end`: a test of 10 s ends at 10.003, which must not stretch it to 12.
    pub fn up_to(title: &str, end: f64) -> Self {
        let mut axis = Self { high: end.max(1e-6), ..Self::linear(title, 0.0, end) };
        axis.ticks.retain(|(time, _)| *time <= end * 1.005);
        axis
    }

    /// For the base-10 logarithms of values from `low` to `high`, with ticks at 1, 2 and 5.
    pub fn logarithmic(title: impl Into<String>, low: f64, high: f64) -> Self {
        let powers = low.log10().floor() as i32..=high.log10().ceil() as i32;
        let tick = |power: i32, factor: f64| {
            let (value, decimals) = (factor * 10f64.powi(power), (-power).max(0) as usize);
            (value.log10(), format!("{value:.decimals$}"))
        };
        let all: Vec<_> =
            powers.flat_map(|power| [1.0, 2.0, 5.0].map(|factor| tick(power, factor))).collect();
        let first = all.iter().rposition(|(at, _)| *at <= low.log10()).unwrap_or(0);
        let last = all.iter().position(|(at, _)| *at >= high.log10()).unwrap_or(all.len() - 1);
        Self::of_ticks(title, all[first..=last].to_vec())
    }

    /// An axis with the given ticks and a little room at each end.
    pub fn of_ticks(title: impl Into<String>, ticks: Vec<(f64, String)>) -> Self {
        let (low, high) = extent(ticks.iter().map(|(value, _)| *value));
        let room = if high > low { (high - low) * 0.04 } else { 1.0 };
        Self { title: title.into(), low: low - room, high: high + room, ticks }
    }

    /// The pixel for `value` between `from` and `to`. What lies beyond an end stops there.
    pub fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

/// The lowest and highest of `values`; zeros if there are none.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let pairs = values.into_iter().map(|value| (value, value));
    pairs.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_distinct_and_cover_the_range() {
        for (low, high, labels) in [
            (0.0, 94.1, "0 20 40 60 80 100"),
            (94.105, 94.158, "94.10 94.11 94.12 94.13 94.14 94.15 94.16"),
            (0.0, 0.0, "0.0 0.2 0.4 0.6 0.8 1.0"),
            (0.0, f64::INFINITY, "0.0 0.2 0.4 0.6 0.8 1.0"),
            (1000.0, 1000.0, "999.0 999.5 1000.0 1000.5 1001.0"),
        ] {
            let ticks = Axis::linear("", low, high).ticks;
            assert_eq!(ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" "), labels);
        }
    }
}
