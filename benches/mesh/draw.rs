//! Clusters with planted faults, from a seed, and the suspects that they call for.

use lab::{PlantedFault, Way, random::Random};
use model::mesh::{Fault, Mesh, Scope};

#[derive(Debug)]
pub struct Drawn {
    pub hosts: usize,
    pub port_rate: u64,
    pub congestion: &'static str,
    pub faults: Vec<PlantedFault>,
}

/// No host has two faults, and one that has any is in a group of three or more: otherwise two
/// different clusters could give the same figures.
pub fn cluster(seed: u64) -> Drawn {
    let mut random = Random::new(seed);
    let hosts = random.pick(&[4, 4, 5, 6, 6, 7, 8, 8, 10, 12, 16, 24]);
    let port_rate = random.pick(&[8, 12, 20, 30]) * 1_000_000 / if hosts > 12 { 2 } else { 1 };
    let shuffled = |random: &mut Random| {
        let mut left = Vec::from_iter(0..hosts);
        Vec::from_iter((0..hosts).map(|_| left.remove(random.pick(&Vec::from_iter(0..left.len())))))
    };
    let (mut free, mut faults) = (shuffled(&mut random), Vec::new());
    let count = random.weighted(&[(2, 0), (4, 1), (3, 2), (2, 3)]).min(hosts / 2);
    while faults.len() < count {
        let rate = port_rate * random.pick(&[15, 25, 40, 50, 65]) / 100;
        let has_uplink = faults.iter().any(|fault| matches!(fault, PlantedFault::Uplink { .. }));
        let least = if count > 1 { 3 } else { 2 };
        faults.push(match random.pick(&[0, 1, 2, 3]) {
            0 => PlantedFault::SlowPort {
                host: free.remove(0),
                way: random.pick(&[Way::Sending, Way::Receiving]),
                rate,
            },
            1 => {
                let way = random.pick(&[Way::Sending, Way::Receiving, Way::Both]);
                PlantedFault::LossyPort {
                    host: free.remove(0),
                    way,
                    percent: random.pick(&[0.5, 1.0, 2.0, 4.0]),
                }
            }
            2 => {
                PlantedFault::SlowPair { from: free.remove(0), to: free.remove(0), rate: rate / 2 }
            }
            _ if has_uplink || hosts < 2 * least => continue,
            _ => {
                let size = random.pick(&Vec::from_iter(least..=hosts / 2));
                let group =
                    if random.chance(0.5) { shuffled(&mut random) } else { (0..hosts).collect() };
                PlantedFault::Uplink { group: group[..size].to_vec(), rate }
            }
        });
    }
    Drawn { hosts, port_rate, congestion: random.pick(&["cubic", "bbr"]), faults }
}

impl Drawn {
    pub fn expected(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.faults.iter().map(|fault| match fault {
            PlantedFault::SlowPort { host, way, .. } => format!("Slow {host} {way:?}"),
            PlantedFault::LossyPort { host, way, .. } => format!("Lossy {host} {way:?}"),
            PlantedFault::SlowPair { from, to, .. } => format!("Slow {from} to {to} Sending"),
            PlantedFault::Uplink { .. } => "Slow link".into(),
        }));
        all.sort();
        all
    }

    /// A link is right if it has two groups and misplaces no host.
    pub fn found(&self, mesh: &Mesh) -> Vec<String> {
        let place =
            |name: &String| mesh.hosts.iter().position(|host| host == name).expect("a host");
        let is_second = |name: &String| {
            let holds = |fault: &PlantedFault| matches!(fault, PlantedFault::Uplink { group, .. } if group.contains(&place(name)));
            self.faults.iter().any(holds)
        };
        let mut all = Vec::from_iter(mesh.suspects.iter().map(|one| {
            let (fault, direction, host) =
                (one.fault, one.direction, one.host.as_ref().map_or(0, place));
            match (one.scope, &one.groups[..]) {
                (Scope::Host, _) => format!("{fault:?} {host} {direction:?}"),
                (Scope::Pair, _) => format!(
                    "{fault:?} {host} to {} {direction:?}",
                    one.peer.as_ref().map_or(0, place)
                ),
                (_, [one, other])
                    if fault == Fault::Slow
                        && one
                            .iter()
                            .all(|a| other.iter().all(|b| is_second(a) != is_second(b))) =>
                {
                    "Slow link".into()
                }
                (_, groups) => format!("{fault:?} link {groups:?}"),
            }
        }));
        all.sort();
        all
    }
}
