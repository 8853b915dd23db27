//! Turns the places that are slow, lossy or blocked into suspects, with their evidence.

use super::{
    groups::groups,
    loss::{Count, lossy_places},
    matrix::{Cell, Matrix, Place, cover},
    planner::RUNS_TO_BLAME,
    survey::Survey,
};
use crate::stats::{median, quantile};
use model::{
    Metric,
    mesh::{Fault, Figures, Pair, Scope, Suspect, Traffic},
    text::counted,
    units::{format_count, format_percent},
};

/// One suspect's places: one, or both directions, or the links among more than two groups.
pub(super) struct Finding {
    fault: Fault,
    pub places: Vec<Place>,
}

fn is_reverse(one: &Place, other: &Place) -> bool {
    match (one, other) {
        (Place::Sender(one), Place::Receiver(other))
        | (Place::Receiver(one), Place::Sender(other)) => one == other,
        (Place::Pair((from, to)), Place::Pair(other)) => (*to, *from) == *other,
        _ => one.is_link() && other.is_link(),
    }
}

/// Links and pairs whose tests fail alone too. A host whose tests all fail is no suspect, but a
/// failure.
fn blocked_places(survey: &Survey) -> Vec<Place> {
    let is_cut = |link: &Place| survey.blocked.within(link).iter().all(|(_, blocked)| *blocked);
    let mut places = Vec::from_iter(Place::links(&groups(&survey.blocked)).filter(is_cut));
    let covered = cover(survey.blocked.hosts, places.iter());
    let is_confirmed = |cell| survey.pair(cell).is_some_and(|pair| pair.runs_alone > 0);
    let left = survey
        .blocked
        .iter()
        .filter(|(cell, blocked)| *blocked && covered.get(*cell).is_none() && is_confirmed(*cell));
    places.extend(left.map(|(cell, _)| Place::Pair(cell)));
    places
}

impl Survey<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let hosts = self.index.hosts;
        let lossy = lossy_places(&self.losses, &self.slow_links(), RUNS_TO_BLAME);
        let is_lossy = cover(hosts, lossy.iter());
        let (mut slow, mut shared) = (Vec::new(), Vec::new());
        // Loss slows TCP, each pair by a different amount.
        if let Some(speeds) =
            self.speeds.as_ref().map(|all| all.without(|cell| is_lossy.get(cell).is_some()))
        {
            let limits = speeds.limits(|one| one.runs_alone > 0);
            shared = speeds.shared_links(&limits);
            slow.extend(limits.into_iter().map(|limit| limit.place));
        }
        slow.retain(|place| match place {
            Place::Pair(cell) => {
                self.pair(*cell).is_some_and(|pair| pair.runs_alone >= RUNS_TO_BLAME)
            }
            _ => true,
        });
        let mut findings: Vec<Finding> = Vec::new();
        for (fault, places) in [
            (Fault::Blocked, blocked_places(self)),
            (Fault::Lossy, lossy),
            (Fault::Slow, slow),
            (Fault::Shared, shared),
        ] {
            for place in places {
                match findings
                    .iter_mut()
                    .find(|one| one.fault == fault && is_reverse(&one.places[0], &place))
                {
                    Some(finding) => finding.places.push(place),
                    None => findings.push(Finding { fault, places: vec![place] }),
                }
            }
        }
        findings
    }

    /// `typical` is a healthy pair's figure.
    pub fn suspects(&self, findings: &[Finding], typical: Option<f64>) -> Vec<Suspect> {
        let hosts = self.index.hosts;
        let mut blamed = Matrix::new(hosts, []);
        for cell in findings.iter().flat_map(|one| &one.places).flat_map(|place| place.cells(hosts))
        {
            blamed.set(cell, Some(blamed.get(cell).unwrap_or(0) + 1));
        }
        let clean = Count::sum(self.losses.iter().filter(|(cell, _)| blamed.get(*cell).is_none()));
        let suspect = |finding: &Finding| {
            // The pairs that no other suspect has a part in show this one best.
            let own_pairs = |place| {
                let all =
                    Vec::from_iter(self.index.within(place).into_iter().map(|(cell, _)| cell));
                let known = all.iter().filter(|cell| {
                    self.blocked.get(**cell) == Some(finding.fault == Fault::Blocked)
                });
                let own =
                    known.clone().filter(|cell| blamed.get(**cell) == Some(1) || place.is_pair());
                Vec::from_iter(if own.clone().next().is_some() {
                    own.copied().collect::<Vec<_>>()
                } else {
                    known.copied().collect()
                })
            };
            let sides =
                Vec::from_iter(finding.places.iter().map(|place| (place, own_pairs(place))));
            let evidence = match &sides[..] {
                [(_, one), (_, other)] if finding.fault != Fault::Blocked => {
                    let [one_way, other_way] = [0, 1].map(|side| self.way(sides[side].0));
                    let [one, other] =
                        [one, other].map(|cells| self.evidence(finding.fault, cells));
                    format!("{one_way}, {one}; {other_way}, {other}")
                }
                _ => self.evidence(
                    finding.fault,
                    &sides.iter().flat_map(|side| side.1.clone()).collect::<Vec<_>>(),
                ),
            };
            let contrast = match (finding.fault, typical) {
                (Fault::Slow, Some(typical)) => {
                    format!(". A healthy pair has {}", self.mesh.judged_metric().format(typical))
                }
                (Fault::Lossy, _) if clean.packets > 0.0 => {
                    format!(". The other paths lost {}", lost(clean))
                }
                _ => String::new(),
            };
            Some(self.suspect(finding, *sides[0].1.first()?, evidence + &contrast))
        };
        let mut suspects = Vec::from_iter(findings.iter().filter_map(suspect));
        suspects.sort_by_key(|suspect| (suspect.scope == Scope::Pair, suspect.scope));
        suspects
    }

    fn way(&self, place: &Place) -> String {
        match place {
            Place::Sender(_) => "sending".into(),
            Place::Receiver(_) => "receiving".into(),
            Place::Pair((from, _)) => format!("from {}", self.mesh.hosts[*from]),
            Place::Link(from, _) => format!("from the group of {}", self.mesh.hosts[from[0]]),
        }
    }

    fn evidence(&self, fault: Fault, cells: &[Cell]) -> String {
        let pairs = Vec::from_iter(cells.iter().filter_map(|cell| self.pair(*cell)));
        let alone = || pairs.iter().copied().filter(|pair| pair.runs_alone > 0);
        let metric = self.mesh.judged_metric();
        let now = |pair: &Pair| Some(pair.figures);
        let range = |pairs: &mut dyn Iterator<Item = &Pair>,
                     figures: &dyn Fn(&Pair) -> Option<Figures>| {
            let values = Vec::from_iter(pairs.filter_map(|pair| figures(pair)?.of(metric)));
            let [low, high] =
                [0.0, 1.0].map(|share| Some(metric.format(quantile(&values, share)?)));
            Some(if low == high { low? } else { format!("{} to {}", low?, high?) })
        };
        let runs = match (alone().count(), &pairs[..]) {
            (_, [pair]) => format!("the best of {} alone", counted(pair.runs_alone.into(), "run")),
            (count, _) => format!("{} run alone", counted(count as u64, "pair")),
        };
        match fault {
            Fault::Blocked => pairs.iter().find_map(|pair| pair.error.clone()).unwrap_or_default(),
            Fault::Slow => {
                let by_cpu =
                    alone().filter(|pair| pair.warnings.iter().any(|code| code.ends_with("-cpu")));
                let cause = if 2 * by_cpu.count() > alone().count() {
                    ", with a CPU saturated"
                } else {
                    ""
                };
                format!("{} ({runs}{cause})", range(&mut alone(), &now).unwrap_or_default())
            }
            Fault::Shared => format!(
                "{} beside other pairs, and {} alone ({runs})",
                range(&mut alone(), &|pair| pair.first).unwrap_or_default(),
                range(&mut alone(), &now).unwrap_or_default()
            ),
            Fault::Lossy => {
                let counts = Vec::from_iter(
                    cells.iter().filter_map(|cell| Some((*cell, self.losses.get(*cell)?))),
                );
                let over = (counts.len() > 1)
                    .then(|| format!(" over {}", counted(counts.len() as u64, "pair")));
                let light = if self.mesh.plan.is_udp() { "" } else { " in light traffic" };
                let rates =
                    Vec::from_iter(pairs.iter().filter_map(|pair| pair.figures.bits_per_second));
                let rate = median(&rates)
                    .map(|rate| format!(", and {} arrives", Metric::Rate.format(rate)));
                let rate = rate.map(|rate| {
                    if light.is_empty() { rate } else { rate.replace(" arrives", " over TCP") }
                });
                format!(
                    "lost {}{light}{}{}",
                    lost(Count::sum(counts)),
                    over.unwrap_or_default(),
                    rate.unwrap_or_default()
                )
            }
        }
    }

    /// `example` is a pair that shows the fault.
    fn suspect(&self, finding: &Finding, example: Cell, evidence: String) -> Suspect {
        let name = |host: &usize| self.mesh.hosts[*host].clone();
        let is_both = finding.places.len() > 1;
        let (scope, host, direction, peer) = match &finding.places[0] {
            Place::Sender(host) => (Scope::Host, Some(host), Traffic::Sending, None),
            Place::Receiver(host) => (Scope::Host, Some(host), Traffic::Receiving, None),
            Place::Pair((from, to)) => (Scope::Pair, Some(from), Traffic::Sending, Some(to)),
            Place::Link(..) => (Scope::Link, None, Traffic::Sending, None),
        };
        let mut groups: Vec<Vec<String>> = Vec::new();
        for place in &finding.places {
            if let Place::Link(from, to) = place {
                let named = [from, to].map(|group| Vec::from_iter(group.iter().map(name)));
                groups.extend(
                    named.into_iter().filter(|group| !groups.contains(group)).collect::<Vec<_>>(),
                );
            }
        }
        // A suspect host is the target, and a healthy one asks.
        let (client, server, flag) = match finding.places[0] {
            Place::Sender(_) => (example.1, example.0, " --down"),
            _ => (example.0, example.1, " --up"),
        };
        let server = name(&server);
        let server = server.rsplit('@').next().unwrap_or_default();
        let quote = if server.contains('[') { "'" } else { "" };
        Suspect {
            scope,
            fault: finding.fault,
            host: host.map(name),
            direction: if is_both { Traffic::Both } else { direction },
            peer: peer.map(name),
            groups,
            evidence,
            command: format!(
                "goodput diagnose {quote}{server}{quote}{}",
                if is_both { "" } else { flag }
            ),
            run_on: name(&client),
        }
    }
}

/// "12 of 2,000 packets (0.60%)".
fn lost(count: Count) -> String {
    let (lost, packets) =
        (format_count(count.lost as u64), counted(count.packets as u64, "packet"));
    format!("{lost} of {packets} ({})", format_percent(100.0 * count.share()))
}
