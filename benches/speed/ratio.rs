//! One contender's figures over another's, and whether that meets a target.

use analysis::stats::summarize;
use lab::bench::{Report, Table};

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    Under(f64),
}

pub struct Ratio {
    value: f64,
    interval: Option<[f64; 2]>,
}

impl Ratio {
    /// The geometric mean of the ratios within each round, which cancels the machine's drift, and
    /// its confidence interval. One round gives none.
    pub fn of(ours: &[f64], theirs: &[f64]) -> Self {
        let logs: Vec<_> = ours.iter().zip(theirs).map(|(a, b)| (a / b).ln()).collect();
        let summary = summarize(&logs).expect("at least one round");
        Self { value: summary.mean.exp(), interval: summary.ci95.map(|ends| ends.map(f64::exp)) }
    }

    fn is_level(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low <= 1.0 && 1.0 <= high)
    }

    fn meets(&self, target: Target) -> bool {
        match target {
            // Level is no miss where the target is only to keep up.
            Target::AtLeast(min) if self.is_level() => min <= 1.0,
            Target::AtLeast(min) => self.interval.is_some() && self.value >= min,
            Target::Under(max) => self.interval.is_some() && !self.is_level() && self.value < max,
        }
    }

    pub fn table() -> Table {
        Table::new(["This", "Against", "Ratio", "95% interval", "Target"])
    }

    pub fn row(
        &self,
        names: [&str; 2],
        target: Option<Target>,
        report: &mut Report,
    ) -> [String; 5] {
        let [ours, theirs] = names;
        let verdict = target.map(|target| {
            let wanted = match target {
                Target::AtLeast(min) => format!("{min}×"),
                Target::Under(max) => format!("under {max}×"),
            };
            let what = format!("{wanted} for {ours} against {theirs}");
            format!("{wanted}, {}", report.verdict(&what, self.meets(target)))
        });
        [
            ours.into(),
            theirs.into(),
            format!("{:.2}×{}", self.value, if self.is_level() { ", level" } else { "" }),
            self.interval.map_or("-".into(), |[low, high]| format!("{low:.2}-{high:.2}")),
            verdict.unwrap_or("-".into()),
        ]
    }
}
