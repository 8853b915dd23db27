//! Loss that depends on the ports, which is how routers choose among equal-cost paths.

use super::{
    loss::{FlowLoss, MIN_EVENTS},
    path::Path,
};
use crate::stats::Estimate;
use model::diagnosis::Purpose;

/// The natural logarithm of how much better two shares must fit than one.
const MIN_LOG_ODDS: f64 = 5.0;

#[derive(Debug, Clone, Copy)]
pub struct Unequal {
    /// How many pairs of ports were bad, of how many.
    pub bad: usize,
    pub pairs: usize,
    pub bad_loss: Estimate,
    pub good_loss: Estimate,
}

fn sum(flows: &[FlowLoss], pick: fn(&FlowLoss) -> f64) -> f64 {
    flows.iter().map(pick).sum()
}

/// Of Poisson counts at their own mean rate, without the terms that every split shares.
fn log_likelihood(flows: &[FlowLoss]) -> f64 {
    let events = sum(flows, |flow| flow.events);
    if events > 0.0 { events * (events / sum(flows, |flow| flow.sent)).ln() } else { 0.0 }
}

/// The flows from the worst down, how many of them are bad, and the odds of that against one share
/// for all. Any list has a worse part, so each split pays for the ways in which it could be chosen.
fn best_split(flows: &[FlowLoss]) -> Option<(Vec<FlowLoss>, usize, f64)> {
    let mut flows = flows.to_vec();
    flows.retain(|flow| flow.sent > 0.0);
    flows.sort_by(|a, b| (b.events / b.sent).total_cmp(&(a.events / a.sent)));
    let mut log_choices = 0.0;
    let splits = (1..flows.len()).map(|bad| {
        log_choices += ((flows.len() + 1 - bad) as f64 / bad as f64).ln();
        let (worse, better) = flows.split_at(bad);
        (bad, log_likelihood(worse) + log_likelihood(better) - log_likelihood(&flows) - log_choices)
    });
    let (bad, log_odds) = splits.max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((flows, bad, log_odds))
}

pub(super) fn of(flows: &[FlowLoss]) -> Option<Unequal> {
    let (flows, bad, log_odds) = best_split(flows).filter(|(flows, ..)| flows.len() >= 8)?;
    let share = |flows| Estimate::share(sum(flows, |flow| flow.lost), sum(flows, |flow| flow.sent));
    let (bad_loss, good_loss) = (share(&flows[..bad])?, share(&flows[bad..])?);
    // Loss that spares only a step in full-sized datagrams may depend on their size or rate.
    let is_by_port = flows[bad..].iter().filter(|flow| !flow.is_heavy_load).count() >= 2;
    let is_clear = log_odds > MIN_LOG_ODDS && bad_loss.low > (3.0 * good_loss.high).max(0.001);
    let is_repeated = sum(&flows[..bad], |flow| flow.events) >= 2.0 * MIN_EVENTS;
    (is_clear && is_by_port && is_repeated).then_some(Unequal {
        bad,
        pairs: flows.len(),
        bad_loss,
        good_loss,
    })
}

/// The flows that are not among the bad ones.
pub(super) fn others(flows: &[FlowLoss], unequal: Unequal) -> Vec<FlowLoss> {
    best_split(flows).map_or(Vec::new(), |(mut sorted, ..)| sorted.split_off(unequal.bad))
}

/// UDP tests that could not begin, among others that passed.
#[derive(Debug, Clone, Copy)]
pub struct DeadPorts {
    pub failed: usize,
    pub passed: usize,
    pub seconds: f64,
}

/// goodput repeats each stream's set-up until the timeout, so only a dead path loses them all.
pub(super) fn dead_ports(path: &Path, is_goodput: bool) -> Option<DeadPorts> {
    let own = path.experiments().iter().filter(|e| e.direction == path.direction);
    // The first test may fail for its ECN bits.
    let failed = own.filter(|e| e.udp_unanswered && e.purpose != Purpose::Idle);
    let seconds = failed.clone().map(|e| e.run.plan.timeout.as_secs_f64()).reduce(f64::min)?;
    let passed = path.light().len() + path.full_sized().len();
    (is_goodput && passed >= 2).then(|| DeadPorts { failed: failed.count(), passed, seconds })
}

/// Whether the flows differ more than chance usually makes them, which more of them could confirm.
pub fn is_suspected(flows: &[FlowLoss]) -> bool {
    let (events, sent) = (sum(flows, |flow| flow.events), sum(flows, |flow| flow.sent));
    let deviation = |flow: &FlowLoss| {
        let expected = events * flow.sent / sent;
        (flow.events - expected).powi(2) / expected
    };
    let freedom = flows.len() as f64 - 1.0;
    let chi_squared: f64 = flows.iter().filter(|flow| flow.sent > 0.0).map(deviation).sum();
    events >= 6.0 && events > 0.0005 * sent && chi_squared > freedom + 1.5 * (2.0 * freedom).sqrt()
}

#[cfg(test)]
#[test]
fn one_bad_path_is_found_and_even_loss_is_never_split() {
    let mut random = fastrand::Rng::with_seed(18);
    let mut flows = |paths: usize, bad: f64, good: f64| {
        let flow = |index: usize| {
            let share = if index.is_multiple_of(paths) { bad } else { good };
            let lost = (0..600).filter(|_| random.f64() < share).count() as f64;
            FlowLoss { lost, events: lost, sent: 600.0, is_heavy_load: false }
        };
        (0..32).map(flow).collect::<Vec<_>>()
    };
    for _ in 0..50 {
        for share in [0.0002, 0.002, 0.03] {
            assert!(of(&flows(1, share, share)).is_none(), "{share}");
        }
        for paths in [2, 4, 8] {
            let found = of(&flows(paths, 0.03, 0.0002)).unwrap();
            // By chance a flow on the bad path may lose few.
            assert!(found.bad.abs_diff(32 / paths) <= 1 && found.pairs == 32, "{found:?}");
        }
    }
}
