//! Finds what is slow. A pair gets the least of what its sender, its receiver, the link between
//! their groups and its own path allow, so a limit lies under no pair that it applies to.

use super::{
    groups::groups,
    matrix::{Cell, Matrix, Place, cover},
};
use crate::stats::{median, quantile};
use model::{
    Metric,
    mesh::{Figures, Mesh},
};

/// Added to a round trip before it is compared: hosts differ by this much in waking up.
const LATENCY_FLOOR_SECONDS: f64 = 300e-6;
/// The shortfall that is slow on the steadiest cluster, and on the noisiest.
const MARGINS: [f64; 2] = [0.12, 0.45];
/// One pair has fewer runs to show than a host, so it must fall short by this much more.
const PAIR_FACTOR: f64 = 0.88;
/// Of the pairs across a link that is slow only when shared, those that must have met that.
const MIN_SHARED: f64 = 0.6;

/// A pair's merit, which is higher for the better figure in any metric.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub merit: f64,
    /// Beside other tests.
    pub first: f64,
    pub runs_alone: u32,
}

pub(super) fn merit(mesh: &Mesh, figures: &Figures) -> Option<f64> {
    let metric = mesh.judged_metric();
    let figure = figures.of(metric)?;
    Some(match metric {
        Metric::Latency => 1.0 / (figure + LATENCY_FLOOR_SECONDS),
        Metric::Transactions => {
            1.0 / (f64::from(mesh.plan.streams) / figure + LATENCY_FLOOR_SECONDS)
        }
        _ => figure,
    })
}

#[derive(Debug, Clone)]
pub(super) struct Limit {
    pub place: Place,
    merit: f64,
}

pub(super) struct Speeds {
    pub samples: Matrix<Sample>,
    /// The merit of a healthy pair.
    pub reference: f64,
    /// Below this share of what is expected, a pair is slow.
    threshold: f64,
}

impl Speeds {
    pub fn new(samples: Matrix<Sample>) -> Option<Self> {
        let (mut reference, mut threshold) = healthy(&samples)?;
        // If pairs that looked healthy are faster alone, all pairs share something.
        let is_control = |one: &Sample| one.runs_alone > 0 && one.first >= reference * threshold;
        let controls = samples.iter().map(|(_, one)| one).filter(is_control);
        let controls = Vec::from_iter(controls.map(|one| one.merit));
        if let Some(alone) = median(&controls).filter(|alone| alone * threshold > reference) {
            let spread = 1.0 - quantile(&controls, 0.25)? / alone;
            (reference, threshold) = (alone, threshold.min(share_within(spread / 0.67)));
        }
        Some(Self { samples, reference, threshold })
    }

    /// The same without the pairs that `is_left_out`.
    pub fn without(&self, is_left_out: impl Fn(Cell) -> bool) -> Self {
        Self { samples: self.samples.map(|cell, one| (!is_left_out(cell)).then_some(one)), ..*self }
    }

    /// For TCP both ways at once: without the pairs whose ACKs waited in a yet slower direction.
    pub fn without_held_up(&self) -> Self {
        self.without(|(from, to)| {
            let both = self.samples.get((from, to)).zip(self.samples.get((to, from)));
            both.is_some_and(|(own, back)| {
                self.is_slow(own.merit) && back.merit < own.merit * PAIR_FACTOR
            })
        })
    }

    pub fn is_slow(&self, merit: f64) -> bool {
        merit < self.reference * self.threshold
    }

    /// Whether `merit` is like a healthy pair's, and not far above it either.
    pub fn is_usual(&self, merit: f64) -> bool {
        (self.threshold * PAIR_FACTOR..=1.0 / self.threshold / PAIR_FACTOR)
            .contains(&(merit / self.reference))
    }

    pub fn is_fine_alone(&self, sample: Sample) -> bool {
        self.is_slow(sample.first) && !self.is_slow(sample.merit)
    }

    /// The hosts, then the links, then the pairs that are slow, by the runs for which `is_believed`.
    pub fn limits(&self, is_believed: impl Fn(Sample) -> bool) -> Vec<Limit> {
        let mut limits = Vec::new();
        self.add_limits(&mut limits, Place::of_hosts(self.samples.hosts).collect(), &is_believed);
        let expected = self.expected(&limits);
        let is_bad = self.samples.map(|cell, one| {
            let is_bad = one.merit < expected.get(cell)? * self.threshold;
            (is_bad || !self.is_slow(one.merit)).then_some(is_bad)
        });
        self.add_limits(&mut limits, Place::links(&groups(&is_bad)).collect(), &is_believed);
        self.remove_needless(&mut limits);
        let expected = self.expected(&limits);
        let slow_pair = |(cell, one): (Cell, Sample)| {
            let is_slow = one.merit < expected.get(cell)? * self.threshold * PAIR_FACTOR;
            (is_slow && is_believed(one))
                .then_some(Limit { place: Place::Pair(cell), merit: one.merit })
        };
        limits.extend(self.samples.iter().filter_map(slow_pair));
        limits
    }

    /// Links that are no limit to one pair, but whose pairs were slow beside each other.
    pub fn shared_links(&self, limits: &[Limit]) -> Vec<Place> {
        let covered = cover(self.samples.hosts, limits.iter().map(|limit| &limit.place));
        let was_slow = self
            .samples
            .map(|cell, one| covered.get(cell).is_none().then(|| self.is_slow(one.first)));
        let is_shared = |link: &Place| {
            let cells = was_slow.within(link);
            let slow = cells.iter().filter(|(_, slow)| *slow).count();
            let fine =
                self.samples.within(link).into_iter().filter(|(_, one)| self.is_fine_alone(*one));
            slow >= 4 && slow as f64 >= MIN_SHARED * cells.len() as f64 && fine.count() >= 2
        };
        Place::links(&groups(&was_slow)).filter(is_shared).collect()
    }

    fn expected(&self, limits: &[Limit]) -> Matrix<f64> {
        let mut expected = self.samples.map(|_, _| Some(self.reference));
        for limit in limits {
            for (cell, merit) in expected.within(&limit.place) {
                expected.set(cell, Some(merit.min(limit.merit)));
            }
        }
        expected
    }

    /// The most that `place` allows, if that is slow. Among many pairs, one may be a lucky run.
    fn limit_at(&self, place: Place, is_believed: &impl Fn(Sample) -> bool) -> Option<Limit> {
        let samples = Vec::from_iter(self.samples.within(&place).into_iter().map(|(_, one)| one));
        let highest = samples.iter().map(|one| one.merit).fold(0.0, f64::max);
        let believed = samples.iter().filter(|one| is_believed(**one));
        let merits = Vec::from_iter(believed.map(|one| one.merit));
        let merit =
            quantile(&merits, 0.8).filter(|merit| merits.len() > 1 && self.is_slow(*merit))?;
        let is_never_healthy = highest < self.reference * (1.0 + self.threshold) / 2.0;
        is_never_healthy.then_some(Limit { place, merit })
    }

    /// Takes the candidate that accounts for the most pairs, until none accounts for two.
    fn add_limits(
        &self,
        limits: &mut Vec<Limit>,
        places: Vec<Place>,
        is_believed: &impl Fn(Sample) -> bool,
    ) {
        let mut candidates = Vec::from_iter(
            places.into_iter().filter_map(|place| self.limit_at(place, is_believed)),
        );
        while !candidates.is_empty() {
            let expected = self.expected(limits);
            let best = (0..candidates.len())
                .max_by_key(|index| self.accounts_for(&candidates[*index], &expected));
            match best.map(|best| candidates.swap_remove(best)) {
                Some(best) if self.accounts_for(&best, &expected) > 1 => limits.push(best),
                _ => return,
            }
        }
    }

    fn accounts_for(&self, limit: &Limit, expected: &Matrix<f64>) -> usize {
        let cells = expected.within(&limit.place).into_iter();
        cells.filter(|(_, merit)| limit.merit < merit * self.threshold).count()
    }

    /// Slow senders alone make a receiver look slow.
    fn remove_needless(&self, limits: &mut Vec<Limit>) {
        for index in (0..limits.len()).rev() {
            let limit = limits.remove(index);
            if self.accounts_for(&limit, &self.expected(limits)) > 0 {
                limits.insert(index, limit);
            }
        }
    }
}

/// The share of a figure below which noise with this relative deviation does not reach.
fn share_within(deviation: f64) -> f64 {
    1.0 - (4.0 * deviation).clamp(MARGINS[0], MARGINS[1])
}

/// What most hosts reach with their best partner, which holds even if most pairs cross a thin
/// link, and the share of that which is still healthy.
fn healthy(samples: &Matrix<Sample>) -> Option<(f64, f64)> {
    let merits = samples.map(|_, one| Some(one.first));
    let best = |place| merits.within(&place).into_iter().map(|(_, merit)| merit).reduce(f64::max);
    let bests = Vec::from_iter(Place::of_hosts(merits.hosts).filter_map(best));
    let top = quantile(&bests, if merits.hosts > 3 { 0.7 } else { 1.0 })?;
    // The two directions of a pair differ by noise, unless one is at fault. So do two runs of one
    // pair, unless the first shared a link.
    let difference = |((from, to), one): (Cell, f64)| {
        let other =
            merits.get((to, from)).filter(|other| from < to && other.min(one) > top / 2.0)?;
        Some((one - other).abs() / one.max(other))
    };
    let repeated = samples.iter().map(|(_, one)| one).filter(|one| one.runs_alone > 0);
    let repeated = repeated.map(|one| (one.merit - one.first).abs() / one.merit.max(one.first));
    let differences = merits.iter().filter_map(difference).chain(repeated.filter(|by| *by < 0.3));
    let differences = Vec::from_iter(differences);
    let noise = quantile(&differences, 0.25).filter(|_| differences.len() > 3).unwrap_or(0.0);
    let threshold = share_within(noise / 0.45);
    let near = merits.iter().map(|(_, merit)| merit);
    let near = near.filter(|merit| (top * threshold..=top / threshold).contains(merit));
    Some((median(&Vec::from_iter(near)).unwrap_or(top), threshold)).filter(|_| top > 0.0)
}
