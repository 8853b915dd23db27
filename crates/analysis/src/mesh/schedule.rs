//! Who tests with whom, and in what order.

use super::Cell;
use model::mesh::Pattern;

/// The rounds in which each ordered pair runs once and no host twice.
pub fn rounds(hosts: usize) -> usize {
    2 * ((hosts + 1) & !1).saturating_sub(1)
}

/// A round-robin tournament by the circle method, each round followed by its reverse. The host that
/// is named first sends first, so racks that are listed in order load their uplink one way.
pub(super) fn round_of(hosts: usize, (from, to): Cell) -> usize {
    let (turns, low, high) = (rounds(hosts) / 2, from.min(to), from.max(to));
    let turn = if high == turns { 2 * low } else { low + high } % turns;
    2 * (turn * stride(turns) % turns) + usize::from(from > to)
}

/// Spreads a host's consecutive partners over the list, so that its first few tell of all racks.
fn stride(turns: usize) -> usize {
    let is_coprime = |stride: &usize| {
        (2..=*stride).all(|n| !stride.is_multiple_of(n) || !turns.is_multiple_of(n))
    };
    ((turns as f64 * 0.382) as usize..)
        .find(|stride| *stride > 0 && is_coprime(stride))
        .unwrap_or(1)
}

/// The pairs of a pattern, by sender and then by receiver.
pub fn cells(hosts: usize, pattern: Pattern, hub: usize) -> Vec<Cell> {
    let others = |host: usize| (0..hosts).filter(move |other| *other != host);
    match pattern {
        Pattern::Pairs => {
            (0..hosts).flat_map(|from| others(from).map(move |to| (from, to))).collect()
        }
        Pattern::To => others(hub).map(|from| (from, hub)).collect(),
        Pattern::From => others(hub).map(|to| (hub, to)).collect(),
        // Half way down the list, so that the traffic leaves the rack.
        Pattern::AtOnce => (0..hosts).map(|from| (from, (from + hosts / 2) % hosts)).collect(),
    }
}

#[cfg(test)]
#[test]
fn no_host_is_in_two_tests_of_a_round_and_the_rounds_grow_with_the_hosts() {
    for hosts in (2..40).chain([255, 256]) {
        let mut seen = std::collections::HashSet::new();
        for cell in cells(hosts, Pattern::Pairs, 0) {
            let round = round_of(hosts, cell);
            assert!(round < rounds(hosts) && rounds(hosts) <= 2 * hosts);
            assert!(
                seen.insert((round, cell.0)) && seen.insert((round, cell.1)),
                "{hosts} {cell:?}"
            );
        }
    }
}
