//! Chooses a mesh's next tests from its pairs so far, so that a resumed one goes on where it stopped.

use super::{
    loss::{Count, background, lossy_places},
    matrix::{Cell, Matrix, Place, cover},
    schedule::{round_of, rounds},
    speed::merit,
    survey::{Survey, probes_loss},
};
use crate::stats::median;
use model::mesh::{Figures, LossProbe, Mesh, Pair};
use schemars::JsonSchema;
use serde::Serialize;

/// The first rounds are probed for loss, which gives each host two partners each way.
const SCREENED_ROUNDS: usize = 4;
/// Up to this many hosts, every pair is probed, and slow pairs are run more often.
const SMALL_MESH: usize = 6;
/// Further probes for each host and direction, of the pairs that retransmitted most.
const MAX_EXTRA_PROBES: usize = 3;
/// The runs alone after which a host or link gives way to other suspects.
const ENOUGH_RUNS: usize = 3;
/// The runs alone on which a single pair is blamed.
pub(super) const RUNS_TO_BLAME: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Each pair's first test, beside others.
    Pairs,
    /// A pair's test again, with nothing beside it.
    Alone,
    /// Loss probes, beside each other.
    Loss,
    LossAlone,
}

impl Stage {
    pub fn is_alone(self) -> bool {
        matches!(self, Self::Alone | Self::LossAlone)
    }

    pub fn is_probe(self) -> bool {
        matches!(self, Self::Loss | Self::LossAlone)
    }
}

/// Tests that may run side by side where they share no host, as places in the mesh's pairs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    pub stage: Stage,
    pub pairs: Vec<usize>,
}

/// Enough to check every pair of a bad host, and at most to treble a large mesh's time.
pub fn default_rechecks(hosts: usize) -> u32 {
    (2 * rounds(hosts)).max(100) as u32
}

pub fn next_batch(mesh: &Mesh) -> Option<Batch> {
    let in_rounds = |stage, mut pairs: Vec<(Cell, usize)>| {
        pairs.sort_by_key(|(cell, _)| round_of(mesh.hosts.len(), *cell));
        (!pairs.is_empty())
            .then(|| Batch { stage, pairs: pairs.into_iter().map(|one| one.1).collect() })
    };
    let survey = Survey::new(mesh);
    let placed = |cells: Vec<Cell>| {
        cells.into_iter().filter_map(|cell| Some((cell, survey.index.get(cell)?))).collect()
    };
    let due = survey.pairs().filter(|(_, pair)| pair.is_due()).map(|(cell, _)| cell);
    let runs: u32 = mesh.pairs.iter().map(|pair| pair.runs_alone).sum();
    let probes: u32 = mesh.pairs.iter().filter_map(|pair| Some(pair.loss_probe?.runs_alone)).sum();
    in_rounds(Stage::Pairs, placed(due.collect()))
        .or_else(|| {
            let cell = (runs < mesh.max_rechecks).then(|| survey.next_recheck())??;
            in_rounds(Stage::Alone, placed(vec![cell]))
        })
        .or_else(|| in_rounds(Stage::Loss, placed(probes_loss(mesh).then(|| survey.screen())?)))
        .or_else(|| {
            let cell = (probes_loss(mesh) && probes < mesh.max_rechecks)
                .then(|| survey.next_probe())??;
            in_rounds(Stage::LossAlone, placed(vec![cell]))
        })
}

/// How many cells of each sender and of each receiver there are among `cells`.
fn tally(hosts: usize, cells: impl Iterator<Item = Cell>) -> [Vec<usize>; 2] {
    let mut counts = [vec![0; hosts], vec![0; hosts]];
    for (from, to) in cells {
        counts[0][from] += 1;
        counts[1][to] += 1;
    }
    counts
}

impl Survey<'_> {
    fn takes_part(&self, pair: &Pair) -> bool {
        !self.mesh.failures.iter().any(|failure| failure.covers(pair))
    }

    /// The pair whose run alone would tell most, so that a limit on them costs the least.
    fn next_recheck(&self) -> Option<Cell> {
        let hosts = self.index.hosts;
        let (common_loss, speeds) = (background(&self.losses), self.speeds.as_ref());
        let limits = speeds.map(|speeds| speeds.limits(|_| true)).unwrap_or_default();
        let mut places = Vec::from_iter(limits.into_iter().map(|limit| limit.place));
        places.extend(lossy_places(&self.losses, &[], 0));
        let is_blamed = cover(hosts, places.iter().filter(|place| place.is_pair()));
        places.retain(|place| !place.is_pair());
        let covered = cover(hosts, places.iter());
        let alone = self.pairs().filter(|(_, pair)| pair.runs_alone > 0).map(|(cell, _)| cell);
        let mut support = vec![0; places.len()];
        alone.clone().filter_map(|cell| covered.get(cell)).for_each(|place| support[place] += 1);
        let [sent, received] = tally(hosts, alone);

        let sample = |cell| speeds?.samples.get(cell);
        let looked_healthy =
            |cell| speeds.zip(sample(cell)).is_some_and(|(all, one)| !all.is_slow(one.first));
        // One healthy pair runs alone too, in case all of them share a bottleneck.
        let healthy =
            self.pairs().filter(|(cell, pair)| looked_healthy(*cell) && self.takes_part(pair));
        if hosts > 3 && healthy.clone().all(|(_, pair)| pair.runs_alone == 0) {
            let distance = |cell| Some((sample(cell)?.first - speeds?.reference).abs());
            let control = healthy
                .map(|(cell, _)| cell)
                .min_by(|a, b| distance(*a).unwrap_or(0.0).total_cmp(&distance(*b).unwrap_or(0.0)));
            let has_control = self.pairs().any(|(cell, _)| {
                speeds
                    .zip(sample(cell))
                    .is_some_and(|(all, one)| all.is_fine_alone(one) && one.merit >= all.reference)
            });
            if let Some(control) = control.filter(|_| !has_control) {
                return Some(control);
            }
        }
        let is_due = |(cell, pair): &(Cell, &Pair)| {
            // In a small mesh, a host too has few runs to show for a slight shortfall.
            let is_slight =
                speeds.zip(sample(*cell)).is_some_and(|(all, one)| one.merit > 0.6 * all.reference);
            let needs_more = is_blamed.get(*cell).is_some() || (hosts <= SMALL_MESH && is_slight);
            let wanted = if needs_more { RUNS_TO_BLAME } else { 1 };
            pair.runs_alone < wanted && self.looks_bad(*cell, common_loss) && self.takes_part(pair)
        };
        let rank = |(cell, pair): &(Cell, &Pair)| {
            let support = covered
                .get(*cell)
                .filter(|_| pair.runs_alone == 0)
                .map_or(0, |place| support[place]);
            let merit = sample(*cell).map_or(0.0, |one| one.merit);
            (
                support.min(ENOUGH_RUNS),
                (sent[cell.0].min(received[cell.1])).min(2),
                pair.runs_alone == 0,
                merit.to_bits(),
            )
        };
        self.pairs().filter(is_due).min_by_key(rank).map(|(cell, _)| cell)
    }

    fn can_probe(&self, pair: &Pair) -> bool {
        pair.figures.bits_per_second.is_some() && self.takes_part(pair)
    }

    /// The pairs to probe for loss that have not been.
    fn screen(&self) -> Vec<Cell> {
        let hosts = self.index.hosts;
        let measured = self.pairs().filter(|(_, pair)| self.can_probe(pair));
        let is_early =
            |cell| hosts <= SMALL_MESH || round_of(hosts, cell) < SCREENED_ROUNDS + 2 * (hosts % 2);
        let mut chosen =
            Vec::from_iter(measured.clone().map(|(cell, _)| cell).filter(|cell| is_early(*cell)));

        let limits = self.speeds.as_ref().map(|speeds| speeds.limits(|one| one.runs_alone > 0));
        let places =
            Vec::from_iter(limits.unwrap_or_default().into_iter().map(|limit| limit.place));
        let explained = cover(hosts, places.iter().filter(|place| !place.is_pair()));
        let is_slow_pair = cover(hosts, places.iter().filter(|place| place.is_pair()));
        let share = |pair: &Pair| {
            Some(pair.figures.retransmits? as f64 / pair.figures.packets?.max(1) as f64)
        };
        let usual = median(&Vec::from_iter(measured.clone().filter_map(|(_, pair)| share(pair))));
        let urgency =
            |(cell, pair): (Cell, &Pair)| match (is_slow_pair.get(cell), explained.get(cell)) {
                (Some(_), _) => Some((cell, f64::INFINITY)),
                (_, None) => Some((
                    cell,
                    share(pair)
                        .filter(|share| Some(*share) > usual.map(|usual| 1.5 * usual + 5e-4))?,
                )),
                _ => None,
            };
        let mut doubtful =
            Vec::from_iter(measured.filter(|(cell, _)| !is_early(*cell)).filter_map(urgency));
        doubtful.sort_by(|a, b| b.1.total_cmp(&a.1));
        let [mut sent, mut received] = tally(hosts, [].into_iter());
        for ((from, to), _) in doubtful {
            if sent[from].max(received[to]) < MAX_EXTRA_PROBES {
                (sent[from], received[to]) = (sent[from] + 1, received[to] + 1);
                chosen.push((from, to));
            }
        }
        chosen.retain(|cell| self.pair(*cell).is_some_and(|pair| pair.loss_probe.is_none()));
        chosen
    }

    /// A probe that lost packets is run again alone, and so are others of its two hosts, until it
    /// shows whose loss it is.
    fn next_probe(&self) -> Option<Cell> {
        let hosts = self.index.hosts;
        let runs_alone = |cell| {
            self.pair(cell).and_then(|pair| pair.loss_probe).map_or(0, |probe| probe.runs_alone)
        };
        let is_open = |cell: &Cell| self.pair(*cell).is_some_and(|pair| self.can_probe(pair));
        let mut places = lossy_places(&self.losses, &self.slow_links(), RUNS_TO_BLAME);
        places.retain(|place| !place.is_pair());
        let needs_more = |place: &Place, covered: &Matrix<usize>| {
            let mut cells = place.cells(hosts);
            cells.retain(|cell| is_open(cell) && covered.get(*cell).is_none());
            let (done, fresh): (Vec<_>, Vec<_>) =
                cells.into_iter().partition(|cell| runs_alone(*cell) > 0);
            fresh
                .into_iter()
                .filter(|_| done.len() < ENOUGH_RUNS)
                .min_by_key(|cell| round_of(hosts, *cell))
        };
        // Pairs that another suspect has a part in say nothing about this one.
        let of_suspect = places.iter().find_map(|place| {
            needs_more(place, &cover(hosts, places.iter().filter(|other| *other != place)))
        });
        let covered = cover(hosts, places.iter());
        let left = self.losses.map(|cell, one| covered.get(cell).is_none().then_some(one));
        let common = background(&left)
            .min(median(&Vec::from_iter(left.iter().map(|(_, one)| one.share()))).unwrap_or(0.0));
        let mut lossy =
            Vec::from_iter(left.iter().filter(|(cell, one)| one.is_above(common) && is_open(cell)));
        lossy.sort_by(|a, b| b.1.share().total_cmp(&a.1.share()));
        let follow_up = |(cell, one): (Cell, Count)| match one.runs_alone {
            0 => Some(cell),
            _ if one.lost < 2.0 => None,
            runs => [Place::Sender(cell.0), Place::Receiver(cell.1)]
                .iter()
                .find_map(|place| needs_more(place, &covered))
                .or((runs < RUNS_TO_BLAME).then_some(cell)),
        };
        of_suspect.or_else(|| lossy.into_iter().find_map(follow_up))
    }

    pub fn slow_links(&self) -> Vec<Place> {
        let limits = self.speeds.iter().flat_map(|speeds| speeds.limits(|one| one.runs_alone > 0));
        limits.map(|limit| limit.place).filter(Place::is_link).collect()
    }
}

/// Takes a further test of a pair, made alone. Trouble that it is once without is not its own.
pub fn record_alone(mesh: &mut Mesh, index: usize, tested: Pair) {
    let earlier = &mesh.pairs[index];
    let worth = |pair: &Pair| {
        let kept = 1.0 - pair.figures.loss_percent.unwrap_or(0.0) / 100.0;
        (
            pair.is_measured(),
            pair.checks_passed(),
            merit(mesh, &pair.figures).map(|merit| merit * kept),
        )
    };
    let is_first = earlier.runs_alone == 0;
    let first = if is_first {
        Some(earlier.figures).filter(|first| *first != Figures::default())
    } else {
        earlier.first
    };
    let (runs_alone, loss_probe) = (earlier.runs_alone + 1, earlier.loss_probe);
    let replaces = (is_first && tested.is_measured()) || worth(&tested) >= worth(earlier);
    let kept = if replaces { tested } else { earlier.clone() };
    mesh.pairs[index] = Pair { first, runs_alone, loss_probe, ..kept };
}

/// Takes a probe's count. Those made alone add up, unless the later one refutes the earlier.
pub fn record_probe(pair: &mut Pair, stage: Stage, packets: u64, lost: u64) {
    let earlier = pair.loss_probe.unwrap_or_default();
    let is_refuted = lost == 0 && packets * earlier.lost >= 4 * earlier.packets;
    let kept = if earlier.runs_alone == 0 || (is_refuted && packets > 0) {
        LossProbe::default()
    } else {
        earlier
    };
    pair.loss_probe = Some(LossProbe {
        packets: kept.packets + packets,
        lost: kept.lost + lost,
        runs_alone: earlier.runs_alone + u32::from(stage.is_alone()),
    });
}
