//! Finds what is lossy, from counts: the place whose loss is least likely to be chance, again and
//! again among the pairs that are left.

use super::{
    groups::groups,
    matrix::{Cell, Matrix, Place},
};

/// Less than this is no fault, however surely it is measured.
const MIN_SHARE: f64 = 1e-4;
/// The logarithm of the likelihood ratio that counts as proof. The largest mesh has 65,000 pairs.
const PROOF: f64 = 12.0;
const MIN_TIMES_BACKGROUND: f64 = 3.0;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Count {
    pub lost: f64,
    pub packets: f64,
    pub runs_alone: u32,
}

impl Count {
    pub fn sum(counts: impl IntoIterator<Item = (Cell, Self)>) -> Self {
        counts.into_iter().fold(Self::default(), |sum, (_, one)| Self {
            lost: sum.lost + one.lost,
            packets: sum.packets + one.packets,
            runs_alone: sum.runs_alone + one.runs_alone,
        })
    }

    pub fn share(self) -> f64 {
        self.lost / self.packets.max(1.0)
    }

    /// The Poisson log-likelihood ratio of its own share against `share`.
    fn surprise(self, share: f64) -> f64 {
        let expected = self.packets * share.max(MIN_SHARE);
        let gain = if self.lost > 0.0 { self.lost * (self.lost / expected).ln() } else { 0.0 };
        gain - (self.lost - expected)
    }

    pub fn is_above(self, background: f64) -> bool {
        self.share() > MIN_TIMES_BACKGROUND * background.max(MIN_SHARE)
    }
}

/// What all paths lose. Where some are clearly cleaner than the mean, it is what those lose.
pub(super) fn background(counts: &Matrix<Count>) -> f64 {
    let mean = Count::sum(counts.iter()).share();
    let clean = counts
        .iter()
        .filter(|(_, one)| one.share() < mean / 2.0 && one.surprise(mean) > PROOF / 2.0);
    if clean.clone().next().is_some() { Count::sum(clean).share() } else { mean }
}

/// Whether the loss of `cells` is spread over them, and not that of a few.
fn is_spread(cells: &[(Cell, Count)], background: f64) -> bool {
    let share = Count::sum(cells.iter().copied()).share();
    let lossy = cells.iter().filter(|(_, one)| one.is_above(background)).count();
    let clean =
        cells.iter().filter(|(_, one)| !one.is_above(background) && one.packets * share > 4.0);
    lossy > 1 && 3 * clean.count() < lossy
}

/// The lossy hosts, links and pairs. A host or link needs `runs_alone` lossy runs, and a pair too.
pub(super) fn lossy_places(
    counts: &Matrix<Count>,
    known_links: &[Place],
    runs_alone: u32,
) -> Vec<Place> {
    let (mut left, mut places) = (counts.clone(), Vec::new());
    let common = background(counts);
    let is_bad = counts.map(|_, one| Some(one.lost > 1.0 && one.is_above(common)));
    let mut wide = Vec::from_iter(Place::of_hosts(counts.hosts).chain(known_links.iter().cloned()));
    wide.extend(Place::links(&groups(&is_bad)));
    loop {
        let (all, common) = (Count::sum(left.iter()), background(&left));
        // A place that holds much of the loss has raised the mean itself.
        let against =
            |own: Count| common.min((all.lost - own.lost) / (all.packets - own.packets).max(1.0));
        let score = |cells: &[(Cell, Count)]| {
            let own = Count::sum(cells.iter().copied());
            let lossy = cells.iter().filter(|(_, one)| one.lost > 0.0);
            let is_believed = Count::sum(lossy.copied()).runs_alone >= runs_alone;
            let has_others = own.packets < all.packets;
            let score = own.surprise(against(own));
            (score > PROOF && own.is_above(against(own)) && is_believed && has_others)
                .then_some(score)
        };
        let scored = wide.iter().filter_map(|place| {
            let cells = left.within(place);
            let is_spread = is_spread(&cells, against(Count::sum(cells.iter().copied())));
            Some((score(&cells).filter(|_| is_spread)?, place))
        });
        let Some((_, place)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            let pairs = left.iter().filter(|one| score(&[*one]).is_some());
            places.extend(pairs.map(|(cell, _)| Place::Pair(cell)));
            return places;
        };
        places.push(place.clone());
        place.cells(counts.hosts).into_iter().for_each(|cell| left.set(cell, None));
    }
}
