//! Learns the normal level and spread of a series, and finds the stretches well above it.

use crate::stats::{mad, median};
use std::collections::VecDeque;

/// In median absolute deviations: about five standard deviations.
const SPREADS: f64 = 7.5;
/// What lasts this long is how the path now is.
pub(super) const BECOMES_NORMAL_SECONDS: f64 = 300.0;
/// An edge is put halfway between two samples, unless nothing was measured for long.
const MAX_EDGE_SECONDS: f64 = 5.0;

pub(super) struct Rules {
    /// How many samples it takes to judge, and how many are kept.
    pub learn: usize,
    pub remember: usize,
    /// The least rise that matters, for a normal level.
    pub min_rise: fn(f64) -> f64,
    /// Samples in a row.
    pub bad_to_open: usize,
    pub good_to_close: usize,
}

pub(super) struct Episode {
    pub start: f64,
    pub end: f64,
    pub normal: f64,
    pub values: Vec<f64>,
    /// Normal samples since the last raised one.
    pub good: usize,
    pub became_normal: bool,
    limit: f64,
}

pub(super) struct Level {
    rules: &'static Rules,
    history: VecDeque<f64>,
    last_at: f64,
    episode: Option<Episode>,
}

impl Level {
    pub fn new(rules: &'static Rules) -> Self {
        Self { rules, history: VecDeque::new(), last_at: 0.0, episode: None }
    }

    /// The normal level, and the one above which a sample is raised.
    fn levels(&self) -> Option<(f64, f64)> {
        if let Some(episode) = &self.episode {
            return Some((episode.normal, episode.limit));
        }
        let history = Vec::from_iter(self.history.iter().copied());
        let normal = median(&history).filter(|_| history.len() >= self.rules.learn)?;
        Some((normal, normal + (self.rules.min_rise)(normal).max(SPREADS * mad(&history)?)))
    }

    pub fn normal(&self) -> Option<f64> {
        Some(self.levels()?.0)
    }

    pub fn is_raised(&self, value: f64) -> bool {
        self.levels().is_some_and(|(_, limit)| value > limit)
    }

    /// Whether an episode is open, or may be about to.
    pub fn is_suspect(&self) -> bool {
        self.episode.is_some()
    }

    pub fn open(&self) -> Option<&Episode> {
        self.episode.as_ref().filter(|episode| episode.values.len() >= self.rules.bad_to_open)
    }

    fn remember(&mut self, values: &[f64]) {
        self.history.extend(values);
        self.history.drain(..self.history.len().saturating_sub(self.rules.remember));
    }

    /// Gives the episode that this sample ends.
    pub fn add(&mut self, at: f64, value: f64) -> Option<Episode> {
        let half_gap = ((at - self.last_at) / 2.0).min(MAX_EDGE_SECONDS);
        let last_at = std::mem::replace(&mut self.last_at, at);
        if let Some((normal, limit)) = self.levels().filter(|(_, limit)| value > *limit) {
            let (start, values) = (at - half_gap, Vec::new());
            let new =
                Episode { start, end: at, normal, values, good: 0, became_normal: false, limit };
            let episode = self.episode.get_or_insert(new);
            episode.values.push(value);
            (episode.end, episode.good) = (at, 0);
            episode.became_normal = at - episode.start >= BECOMES_NORMAL_SECONDS
                && episode.values.len() >= self.rules.learn;
            let episode = self.episode.take_if(|episode| episode.became_normal)?;
            self.history.clear();
            self.remember(&episode.values);
            return Some(episode);
        }
        self.remember(&[value]);
        let was_open = self.open().is_some();
        let episode = self.episode.as_mut()?;
        if episode.good == 0 {
            episode.end = last_at + half_gap;
        }
        episode.good += 1;
        let episode =
            self.episode.take_if(|it| !was_open || it.good >= self.rules.good_to_close)?;
        // A few of each, so that swings which keep coming widen the spread and one event does not.
        self.remember(&episode.values[..episode.values.len().min(self.history.len() / 16).min(4)]);
        was_open.then_some(episode)
    }
}
