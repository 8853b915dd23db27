//! The planner and the rules on clusters that are worked out, with noise, rather than measured.

use super::*;
use model::{
    Plan,
    mesh::{Fault, Figures, Scope},
};

/// Rates are shares of a healthy port's.
#[derive(Debug, Clone, Default)]
struct Cluster {
    hosts: usize,
    slow: Vec<(usize, Traffic, f64)>,
    lossy: Vec<(usize, Traffic, f64)>,
    bad_pairs: Vec<(Cell, f64)>,
    /// The hosts of one group, and the link's rate each way.
    uplink: Option<(Vec<usize>, f64)>,
    noise: f64,
}

impl Cluster {
    fn at(faults: &[(usize, Traffic, f64)], (from, to): Cell) -> impl Iterator<Item = f64> {
        let applies = move |(host, way, _): &&(usize, Traffic, f64)| {
            (*host == from && *way != Traffic::Receiving)
                || (*host == to && *way != Traffic::Sending)
        };
        faults.iter().filter(applies).map(|fault| fault.2)
    }

    fn crossing(&self, (from, to): Cell) -> Option<bool> {
        let (group, _) = self.uplink.as_ref()?;
        (group.contains(&from) != group.contains(&to)).then(|| group.contains(&from))
    }

    fn figures(&self, cell: Cell, beside: &[Cell], random: &mut fastrand::Rng) -> Figures {
        let rivals =
            beside.iter().filter(|other| self.crossing(**other) == self.crossing(cell)).count();
        let uplink = self.uplink.iter().filter(|_| self.crossing(cell).is_some());
        let limits = uplink.map(|(_, rate)| rate / rivals as f64).chain(Self::at(&self.slow, cell));
        let own = self.bad_pairs.iter().filter(|pair| pair.0 == cell).map(|pair| pair.1);
        let loss: f64 = Self::at(&self.lossy, cell).sum();
        let by_loss = if loss > 0.015 { 0.3 + 0.7 * random.f64() } else { 1.0 };
        let rate = limits.chain(own).fold(by_loss, f64::min) * (1.0 - self.noise * random.f64());
        let retransmits = 1e4 * rate * (loss + 0.01 * random.f64());
        Figures {
            bits_per_second: Some(1e8 * rate),
            retransmits: Some(retransmits as u64),
            packets: Some((1e4 * rate) as u64),
            ..Figures::default()
        }
    }

    fn mesh(&self, random: &mut fastrand::Rng) -> Mesh {
        let hosts = Vec::from_iter((0..self.hosts).map(|host| host.to_string()));
        let all = cells(self.hosts, Pattern::Pairs, 0);
        let pair = |(from, to): &Cell| Pair {
            from: from.to_string(),
            to: to.to_string(),
            ..Pair::default()
        };
        let (pairs, max_rechecks) = (all.iter().map(pair).collect(), default_rechecks(self.hosts));
        let mut mesh =
            Mesh { hosts, pairs, max_rechecks, plan: Plan::default(), ..Mesh::default() };
        while let Some(Batch { stage, pairs }) = next_batch(&mesh) {
            for index in pairs.iter().copied() {
                let (cell, round) = (all[index], |cell| schedule::round_of(self.hosts, cell));
                let beside = pairs
                    .iter()
                    .map(|other| all[*other])
                    .filter(|other| round(*other) == round(cell));
                let figures = self.figures(cell, &Vec::from_iter(beside), random);
                let (packets, loss) = (
                    if stage.is_alone() { 2500 } else { 1000 },
                    Self::at(&self.lossy, cell).sum::<f64>(),
                );
                match stage {
                    Stage::Pairs => mesh.pairs[index].figures = figures,
                    Stage::Alone => record_alone(&mut mesh, index, Pair { figures, ..pair(&cell) }),
                    _ => {
                        let lost = (0..packets).filter(|_| random.f64() < loss).count();
                        record_probe(&mut mesh.pairs[index], stage, packets, lost as u64);
                    }
                }
            }
        }
        conclude(&mut mesh);
        mesh
    }

    fn expected(&self) -> Vec<String> {
        let hosts = |faults: &[(usize, Traffic, f64)], fault| {
            Vec::from_iter(faults.iter().map(|(host, way, _)| format!("{fault} {host} {way:?}")))
        };
        let pairs = self.bad_pairs.iter().map(|((from, to), _)| format!("Slow {from}>{to}"));
        let link = self.uplink.iter().map(|_| "link".into());
        let mut all = Vec::from_iter(
            [hosts(&self.slow, "Slow"), hosts(&self.lossy, "Lossy")]
                .concat()
                .into_iter()
                .chain(pairs)
                .chain(link),
        );
        all.sort();
        all
    }
}

fn named(mesh: &Mesh) -> Vec<String> {
    let mut all = Vec::from_iter(mesh.suspects.iter().map(|one| {
        let host = one.host.as_deref().unwrap_or_default();
        match one.scope {
            Scope::Host => format!("{:?} {host} {:?}", one.fault, one.direction),
            Scope::Pair => format!("{:?} {host}>{}", one.fault, one.peer.as_ref().unwrap()),
            Scope::Link => "link".into(),
        }
    }));
    all.sort();
    all
}

fn draw(random: &mut fastrand::Rng) -> Cluster {
    let hosts = random.usize(4..=14);
    let mut cluster = Cluster { hosts, noise: 0.06 * random.f64(), ..Cluster::default() };
    let mut order = Vec::from_iter(0..hosts);
    random.shuffle(&mut order);
    for host in order.iter().take(random.usize(0..=3.min(hosts / 2))).copied() {
        let way = [Traffic::Sending, Traffic::Receiving, Traffic::Both][random.usize(..3)];
        let rate = 0.1 + 0.6 * random.f64();
        match random.usize(..4) {
            0 => cluster.slow.push((host, way, rate)),
            1 => cluster.lossy.push((host, way, 0.004 + 0.03 * random.f64())),
            2 => cluster.bad_pairs.push(((host, order[hosts - 1]), 0.05)),
            _ => {
                let mut group = order.clone();
                random.shuffle(&mut group);
                group.truncate(random.usize(2..=hosts - 2));
                cluster.uplink = Some((group, rate));
            }
        }
    }
    cluster
}

#[test]
fn drawn_clusters_get_their_suspects_and_healthy_ones_none() {
    let mut wrong = Vec::new();
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cluster = draw(&mut random);
        let mesh = cluster.mesh(&mut random);
        assert!(!cluster.expected().is_empty() || mesh.uniform == Some(true), "{seed}: {mesh:?}");
        // A host that is slower than the link cannot be placed, but none may be misplaced.
        let is_split = |group: &Vec<String>| {
            group.iter().any(|host| {
                cluster.crossing((host.parse().unwrap(), group[0].parse().unwrap())).is_some()
            })
        };
        if named(&mesh) != cluster.expected()
            || mesh.suspects.iter().flat_map(|one| &one.groups).any(is_split)
        {
            wrong.push(format!("{seed}: {cluster:?} gave {:?}", named(&mesh)));
        }
    }
    // In a group of two, one host's fault leaves the other looking as slow as their uplink.
    assert!(wrong.len() <= 3, "{}", wrong.join("\n"));
}

#[test]
fn a_noisy_cluster_has_no_suspect() {
    for seed in 0..60 {
        let cluster = Cluster { hosts: 4 + seed % 9, noise: 0.3, ..Cluster::default() };
        let mesh = cluster.mesh(&mut fastrand::Rng::with_seed(seed as u64));
        assert_eq!(named(&mesh), [""; 0], "{seed}");
    }
}

#[test]
fn an_uplink_that_carries_one_pair_but_not_all_is_shared() {
    let cluster =
        Cluster { hosts: 12, uplink: Some(((0..6).collect(), 1.5)), ..Cluster::default() };
    let mesh = cluster.mesh(&mut fastrand::Rng::with_seed(1));
    assert_eq!((named(&mesh), mesh.suspects[0].fault), (vec!["link".into()], Fault::Shared));
    assert!(
        mesh.fine_alone > 0
            && mesh.pairs.iter().all(|pair| pair.figures.bits_per_second == Some(1e8))
    );
}

#[test]
fn the_limit_on_rechecks_goes_to_what_tells_most() {
    let cluster = Cluster {
        hosts: 24,
        uplink: Some(((0..12).collect(), 0.5)),
        slow: vec![(3, Traffic::Receiving, 0.7)],
        bad_pairs: vec![((20, 21), 0.6)],
        ..Cluster::default()
    };
    let mesh = cluster.mesh(&mut fastrand::Rng::with_seed(1));
    assert_eq!(named(&mesh), cluster.expected());
    assert!(
        mesh.unconfirmed > 100 && mesh.pairs.iter().map(|pair| pair.runs_alone).sum::<u32>() == 100
    );
}

#[test]
fn neither_loopback_nor_a_direction_that_waits_for_acks_makes_a_suspect() {
    let blamed = |direction, rate: fn(Cell) -> f64| {
        let mut mesh =
            Cluster { hosts: 4, ..Cluster::default() }.mesh(&mut fastrand::Rng::with_seed(1));
        mesh.plan.direction = direction;
        for (cell, pair) in cells(4, Pattern::Pairs, 0).into_iter().zip(&mut mesh.pairs) {
            (pair.figures.bits_per_second, pair.first, pair.runs_alone) =
                (Some(rate(cell)), None, 2);
            pair.warnings.extend((rate(cell) > 1e9).then(|| Pair::SAME_HOST.into()));
        }
        conclude(&mut mesh);
        Vec::from_iter(mesh.suspects.iter().map(|one| (one.host.clone().unwrap(), one.direction)))
    };
    assert_eq!(
        blamed(model::Directions::Up, |(from, to)| if from + to == 1 { 4e9 } else { 2e7 }),
        []
    );
    let one_slow_receiver = |cell| match cell {
        (_, 1) => 8e6,
        (1, _) => 13e6,
        _ => 19e6,
    };
    assert_eq!(
        blamed(model::Directions::Duplex, one_slow_receiver),
        [("1".into(), Traffic::Receiving)]
    );
}
