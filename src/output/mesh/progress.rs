//! A running mesh on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use model::{mesh::Mesh, units::format_time};
use runner::mesh::{MeshEvent, Progress, Stage};
use std::time::{Duration, Instant};

/// Between two lines where there is no bar, as in a log.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// `pair` is the one that runs alone.
pub fn progress_line(progress: &Progress, pair: Option<&(String, String)>) -> String {
    let Progress { done, total, .. } = progress;
    let left = progress.seconds_left.filter(|_| done < total).map(|seconds| match seconds.ceil() {
        seconds @ ..120.0 => format!(", about {seconds} s left"),
        seconds => format!(", about {} left", format_time(seconds)),
    });
    let (pair, left) = (
        pair.map(|(from, to)| format!("{from} to {to}")).unwrap_or_default(),
        left.unwrap_or_default(),
    );
    match progress.stage {
        Stage::Pairs => format!("Testing pairs: {done} of {total}{left}"),
        Stage::Loss => format!("Probing for loss: {done} of {total}{left}"),
        Stage::Alone => format!("Running {pair} alone"),
        Stage::LossAlone => format!("Probing {pair} alone"),
    }
}

/// Writes to standard error: a bar if that is a terminal, and else a line now and then.
pub struct ProgressView {
    bar: ProgressBar,
    pairs: Vec<(String, String)>,
    said: Option<(Stage, Instant)>,
}

impl ProgressView {
    pub fn new(mesh: &Mesh) -> Self {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}")
            .unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new(1).with_style(style).with_message("Reaching the hosts");
        bar.tick();
        let pairs = mesh.pairs.iter().map(|pair| (pair.from.clone(), pair.to.clone())).collect();
        Self { bar, pairs, said: None }
    }

    pub fn show(&mut self, event: &MeshEvent) {
        let MeshEvent::Progress(progress) = event else { return };
        if progress.stage.is_alone() && progress.pair.is_none() {
            return;
        }
        let line = progress_line(progress, progress.pair.map(|place| &self.pairs[place]));
        let is_due = self
            .said
            .is_none_or(|(stage, at)| stage != progress.stage || at.elapsed() >= LINE_EVERY);
        if self.bar.is_hidden() && is_due {
            self.said = Some((progress.stage, Instant::now()));
            crate::output::note(&line);
        }
        self.bar.set_length(progress.total as u64);
        self.bar.set_position(progress.done as u64);
        self.bar.set_message(line);
    }
}

impl Drop for ProgressView {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
