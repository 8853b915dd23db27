//! A running study on a terminal: a line for each run, with the time left.

use super::cell_names;
use indicatif::{ProgressBar, ProgressStyle};
use model::{
    Event, Metric, Run,
    series::{Cell, Series},
    text::printable,
    units::{format_rate, format_time},
};
use runner::study::{Progress, StudyEvent};

/// Writes to standard error, with a bar below the lines if that is a terminal.
pub struct ProgressView {
    bar: ProgressBar,
    cell_names: Vec<String>,
    /// With `--until`, the end may come sooner than planned.
    may_end_early: bool,
    metric: Metric,
    running: String,
}

impl ProgressView {
    pub fn new(series: &Series) -> Self {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}");
        Self {
            bar: ProgressBar::new(0).with_style(style.unwrap_or(ProgressStyle::default_bar())),
            cell_names: cell_names(series),
            may_end_early: series.design.until_percent.is_some(),
            metric: series.design.metric,
            running: String::new(),
        }
    }

    /// "window=8K, warm-up: ", or nothing where all runs are alike.
    fn name(&self, progress: &Progress) -> String {
        let parts =
            [self.cell_names[progress.cell].as_str(), if progress.warmup { "warm-up" } else { "" }];
        match parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ") {
            name if name.is_empty() => name,
            name => name + ": ",
        }
    }

    fn time_left(&self, progress: &Progress) -> Option<String> {
        let seconds = progress.seconds_left.filter(|_| progress.done < progress.total)?.ceil();
        let time = if seconds < 120.0 { format!("{seconds} s") } else { format_time(seconds) };
        Some(format!("{} {time} left", if self.may_end_early { "up to" } else { "about" }))
    }

    fn outcome(&self, run: &Run) -> String {
        let rates = run.flows().map(|(direction, flow)| {
            let beside = self.metric != Metric::Rate && !self.metric.is_of_transactions(&run.plan);
            let other = self.metric.of(run, direction).filter(|_| beside);
            let other = other
                .map(|value| format!(" ({} {})", self.metric.name(), self.metric.format(value)));
            format!(
                "{} {}{}",
                direction.name(),
                format_rate(flow.total.bits_per_second),
                other.unwrap_or_default()
            )
        });
        let rates =
            run.transactions.iter().map(crate::output::summary::transactions_in_brief).chain(rates);
        match &run.error {
            Some(error) => format!("failed: {}", crate::output::hint_once(&printable(error, 300))),
            None if run.cut_short => "cut short".into(),
            None => rates.collect::<Vec<_>>().join(", "),
        }
    }

    pub fn show(&mut self, event: &StudyEvent) {
        match event {
            StudyEvent::Progress(progress) => {
                let left = self.time_left(progress).map(|left| left + "; ").unwrap_or_default();
                self.running = left + &self.name(progress);
                self.bar.set_length(progress.total as u64);
                self.bar.set_position(progress.done as u64);
                self.bar.set_message(format!("{}starting", self.running));
            }
            StudyEvent::Test(Event::Interval(interval))
                if interval.total.transactions.is_some() =>
            {
                self.bar.set_message(format!(
                    "{}{}",
                    self.running,
                    crate::output::live::interval_rate(&interval.total)
                ));
            }
            StudyEvent::Test(Event::Interval(interval)) => {
                let (way, rate) = (interval.direction.name(), interval.total.bits_per_second);
                self.bar.set_message(format!("{}{way} {}", self.running, format_rate(rate)));
            }
            StudyEvent::Test(Event::Queued { position }) => {
                self.bar.set_message(format!("{}number {position} in the queue", self.running));
            }
            StudyEvent::Test(Event::Retrying(_)) => {
                self.bar.set_message(format!("{}waiting for the server", self.running));
            }
            StudyEvent::Recorded { progress, run } if !Cell::was_interrupted(run) => {
                let Progress { done, total, .. } = progress;
                let left = self.time_left(progress);
                let line = format!("[{done}/{total}] {}{}", self.name(progress), self.outcome(run));
                let line = left.iter().fold(line, |line, left| format!("{line} ({left})"));
                self.bar.set_position(*done as u64);
                self.bar.set_message(left.unwrap_or_default());
                self.bar.suspend(|| crate::output::note(line));
            }
            StudyEvent::Series(_) => self.bar.finish_and_clear(),
            _ => {}
        }
    }
}
