//! Splits hosts into groups that are good inside and bad between: correlation clustering.

use super::matrix::Matrix;

const MAX_PASSES: usize = 20;
/// A few bad pairs inside a group are faults of their own.
const MAX_BAD_INSIDE: f64 = 0.25;

/// How much two hosts belong together. A pair that is good one way says little, since a link can
/// be thin in the other.
fn affinity(is_bad: &Matrix<bool>, one: usize, other: usize) -> i32 {
    match [is_bad.get((one, other)), is_bad.get((other, one))] {
        [Some(true), _] | [_, Some(true)] => -4,
        [Some(false), Some(false)] => 3,
        [None, None] => 0,
        _ => 1,
    }
}

/// Two or more groups of two or more hosts, or none. A cell that says nothing is left out of
/// `is_bad`, and a host that fits nowhere is in no group.
pub(super) fn groups(is_bad: &Matrix<bool>) -> Vec<Vec<usize>> {
    let hosts = is_bad.hosts;
    if is_bad.iter().filter(|(_, bad)| *bad).count() < 2 {
        return Vec::new();
    }
    let mut group_of = Vec::from_iter(0..hosts);
    for _ in 0..MAX_PASSES {
        let mut moved = false;
        for host in 0..hosts {
            // An empty group has a score of 0, and takes a host that fits in no other.
            let mut scores = vec![0; hosts];
            for other in (0..hosts).filter(|other| *other != host) {
                scores[group_of[other]] += affinity(is_bad, host, other);
            }
            let best = (0..hosts).max_by_key(|group| scores[*group]).unwrap_or(host);
            if scores[best] > scores[group_of[host]] {
                (group_of[host], moved) = (best, true);
            }
        }
        if !moved && !merge(is_bad, &mut group_of) {
            break;
        }
    }
    let members = |group: usize| Vec::from_iter((0..hosts).filter(|host| group_of[*host] == group));
    let mut groups = Vec::from_iter((0..hosts).map(members).filter(|group| group.len() > 1));
    for host in 0..hosts {
        let is_placed = groups.iter().any(|group| group.contains(&host));
        if let Some(group) = (!is_placed).then(|| likeliest_group(is_bad, &groups, host)).flatten()
        {
            groups[group].push(host);
            group_of[host] = group_of[groups[group][0]];
            groups[group].sort();
        }
    }
    groups.sort();
    let inside = is_bad.iter().filter(|((from, to), _)| group_of[*from] == group_of[*to]);
    let bad = inside.clone().filter(|(_, bad)| *bad).count();
    let is_split = groups.len() > 1 && bad as f64 <= MAX_BAD_INSIDE * inside.count() as f64;
    if is_split { groups } else { Vec::new() }
}

/// For a host whose own faults set it against all groups: the one that best accounts for its pairs.
fn likeliest_group(is_bad: &Matrix<bool>, groups: &[Vec<usize>], host: usize) -> Option<usize> {
    let badness = |group: &Vec<usize>| -> i32 {
        let cells = group.iter().flat_map(|other| [(host, *other), (*other, host)]);
        cells.filter_map(|cell| is_bad.get(cell)).map(|bad| if bad { 1 } else { -1 }).sum()
    };
    let mut each = Vec::from_iter(groups.iter().map(badness).zip(0..));
    each.sort();
    let [(least, group), (next, _), ..] = each[..] else { return None };
    (next > 1 && least < next).then_some(group)
}

/// Joins the two groups that belong together most, which no move of one host would do.
fn merge(is_bad: &Matrix<bool>, group_of: &mut [usize]) -> bool {
    let hosts = is_bad.hosts;
    let mut scores = vec![0; hosts * hosts];
    for (one, other) in (0..hosts).flat_map(|one| (0..hosts).map(move |other| (one, other))) {
        if group_of[one] < group_of[other] {
            scores[group_of[one] * hosts + group_of[other]] += affinity(is_bad, one, other);
        }
    }
    let best =
        (0..scores.len()).filter(|index| scores[*index] > 0).max_by_key(|index| scores[*index]);
    let Some(best) = best else { return false };
    group_of
        .iter_mut()
        .filter(|group| **group == best % hosts)
        .for_each(|group| *group = best / hosts);
    true
}
