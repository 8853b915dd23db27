//! A mesh's pairs as the matrices that the rules read.

use super::{
    loss::Count,
    matrix::{Cell, Matrix},
    speed::{Sample, Speeds, merit},
};
use model::{
    Directions, ErrorCode,
    mesh::{Mesh, Pair},
};

pub(super) struct Survey<'a> {
    pub mesh: &'a Mesh,
    /// The places in `mesh.pairs`.
    pub index: Matrix<usize>,
    pub speeds: Option<Speeds>,
    /// Loss that the traffic did not cause itself: that of the probes, or of a UDP test.
    pub losses: Matrix<Count>,
    /// Whether a pair's test failed on the way, for the pairs of hosts that take part.
    pub blocked: Matrix<bool>,
}

/// A refusal is the same each time, and no fault of the network.
pub fn is_refusal(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(code, Denied | Authentication | Unsupported | SocketSetUp | Usage)
}

/// TCP loses packets at any bottleneck, and hides a few more, so its loss is probed apart.
pub(super) fn probes_loss(mesh: &Mesh) -> bool {
    !mesh.plan.is_udp() && !mesh.plan.has_transactions()
}

fn loss_of(mesh: &Mesh, pair: &Pair) -> Option<Count> {
    let count = match pair.loss_probe {
        Some(probe) => Count {
            lost: probe.lost as f64,
            packets: probe.packets as f64,
            runs_alone: probe.runs_alone,
        },
        None if mesh.plan.is_udp() => {
            let packets = pair.figures.packets? as f64;
            let lost = (packets * pair.figures.loss_percent? / 100.0).round();
            Count { lost, packets, runs_alone: pair.runs_alone }
        }
        None => return None,
    };
    (count.packets > 0.0).then_some(count)
}

impl<'a> Survey<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        let ends = mesh.ends().unwrap_or_default().into_iter().zip(0..);
        let index = Matrix::new(mesh.hosts.len(), ends.filter(|((from, to), _)| from != to));
        let is_judged = mesh.judges();
        let samples = index.map(|_, index| {
            let pair: &Pair = &mesh.pairs[index];
            let merit = merit(mesh, &pair.figures).filter(|_| is_judged(pair))?;
            let first = pair.first.and_then(|first| super::speed::merit(mesh, &first));
            Some(Sample { merit, first: first.unwrap_or(merit), runs_alone: pair.runs_alone })
        });
        let blocked = index.map(|_, index| {
            let pair = &mesh.pairs[index];
            let is_absent = || mesh.failures.iter().any(|failure| failure.covers(pair));
            match pair.error_code {
                Some(code) => (!is_refusal(code) && !is_absent()).then_some(true),
                None => pair.is_measured().then_some(false),
            }
        });
        let losses = index.map(|_, index| loss_of(mesh, &mesh.pairs[index]));
        let shares_acks = mesh.plan.direction == Directions::Duplex && !mesh.plan.is_udp();
        let speeds =
            Speeds::new(samples).map(|all| if shares_acks { all.without_held_up() } else { all });
        Self { mesh, index, speeds, losses, blocked }
    }

    pub fn pair(&self, cell: Cell) -> Option<&'a Pair> {
        Some(&self.mesh.pairs[self.index.get(cell)?])
    }

    pub fn pairs(&self) -> impl Iterator<Item = (Cell, &'a Pair)> + Clone {
        self.index.iter().map(|(cell, index)| (cell, &self.mesh.pairs[index]))
    }

    pub fn is_slow(&self, cell: Cell) -> bool {
        let speeds = self.speeds.as_ref();
        speeds.is_some_and(|speeds| {
            speeds.samples.get(cell).is_some_and(|one| speeds.is_slow(one.merit))
        })
    }

    /// Whether the pair's own test gives a reason to run it alone.
    pub fn looks_bad(&self, cell: Cell, common_loss: f64) -> bool {
        let is_lossy = self.mesh.plan.is_udp()
            && self.losses.get(cell).is_some_and(|one| one.is_above(common_loss));
        let fails_check = self.pair(cell).is_some_and(|pair| !pair.checks_passed());
        self.is_slow(cell) || is_lossy || fails_check || self.blocked.get(cell) == Some(true)
    }
}
