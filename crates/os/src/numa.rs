//! Which CPUs are near a network card, on a Linux host with several NUMA nodes.

use crate::{Socket, host::text, link::LinkWatch};
use model::units::parse_cpus;
use std::path::Path;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub number: u32,
    /// Those of its CPUs that the calling thread may use.
    cpus: Vec<usize>,
}

impl Node {
    /// Of the card that holds the socket's address. `None` where there is nothing to choose.
    pub fn of_card(socket: &Socket) -> Option<Self> {
        Self::choose(Path::new("/"), || {
            let local = crate::local_address(socket)?.ip();
            // Traffic to one's own address never reaches the card.
            let peer = socket.peer_addr().ok().and_then(|peer| peer.as_socket());
            let leaves = peer.is_none_or(|peer| peer.ip().to_canonical() != local);
            LinkWatch::start(local).filter(|_| leaves)?.finish().numa_node
        })
    }

    /// Keeps the calling thread on it, and says whether that worked.
    pub fn enter(&self) -> bool {
        #[cfg(linux_kernel)]
        return crate::cpu::keep_thread_to(&self.cpus).is_ok();
        #[cfg(not(linux_kernel))]
        false
    }

    fn choose(root: &Path, node_of_card: impl FnOnce() -> Option<u32>) -> Option<Self> {
        let list = |text: &str| parse_cpus(text.trim()).ok();
        let nodes = root.join("sys/devices/system/node");
        list(&text(nodes.join("has_cpu"))).filter(|nodes| nodes.len() > 1)?;
        let number = node_of_card()?;
        let status = text(root.join("proc/thread-self/status"));
        let allowed =
            list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?)?;
        let mut cpus = list(&text(nodes.join(format!("node{number}/cpulist"))))?;
        cpus.retain(|cpu| allowed.contains(cpu));
        (1..allowed.len()).contains(&cpus.len()).then_some(Self { number, cpus })
    }
}

/// By the PCI address that its driver gives. A VLAN, bond or bridge has none, and is on the node
/// that all the cards below it share. A host with one node gives -1, which is `None`.
#[cfg(linux_kernel)]
pub(crate) fn node_of_interface(root: &Path, interface: &str, address: &str) -> Option<u32> {
    fn node(device: &Path) -> Option<u32> {
        text(device.join("numa_node")).trim().parse().ok()
    }
    fn below(interface: &Path) -> Option<u32> {
        let is_lower =
            |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with("lower_");
        let lower =
            std::fs::read_dir(interface).ok()?.flatten().filter(is_lower).map(|entry| entry.path());
        let mut nodes =
            lower.filter_map(|lower| node(&lower.join("device")).or_else(|| below(&lower)));
        nodes.next().filter(|first| nodes.all(|other| other == *first))
    }
    node(&root.join("sys/bus/pci/devices").join(address))
        .or_else(|| below(&root.join("sys/class/net").join(interface)))
}

#[cfg(all(test, linux_kernel))]
mod tests {
    use super::*;
    use crate::host::tests::write;

    #[test]
    fn threads_keep_to_those_of_the_cards_cpus_that_are_allowed() {
        for (nodes, allowed, card, expected) in [
            ("0-1", "0-7", Some(1), Some(vec![2, 3, 6, 7])),
            ("0-1", "1-2", Some(1), Some(vec![2])),
            // The user has chosen already, for the card's node or against it.
            ("0-1", "2-3", Some(1), None),
            ("0-1", "0-1", Some(1), None),
            // A node with memory alone, a card of no node, and a host of one.
            ("0-1", "0-7", Some(2), None),
            ("0-1", "0-7", None, None),
            ("1", "0-7", Some(1), None),
        ] {
            let root = tempfile::tempdir().unwrap();
            let files = [
                ("has_cpu", nodes),
                ("node0/cpulist", "0-1,4-5\n"),
                ("node1/cpulist", "2-3,6-7\n"),
                ("node2/cpulist", "\n"),
            ];
            write(&root.path().join("sys/devices/system/node"), &files);
            write(
                root.path(),
                &[(
                    "proc/thread-self/status",
                    &format!("Name:\tx\nCpus_allowed_list:\t{allowed}\n"),
                )],
            );
            assert_eq!(
                Node::choose(root.path(), || card).map(|node| node.cpus),
                expected,
                "{nodes} {allowed} {card:?}"
            );
        }
    }

    #[test]
    fn a_vlan_or_bond_is_on_the_node_that_its_cards_share() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("bus/pci/devices/0000:81:00.0/numa_node", "1\n"),
            ("bus/pci/devices/0000:01:00.0/numa_node", "-1\n"),
            ("class/net/vlan/lower_bond/lower_a/device/numa_node", "3\n"),
            ("class/net/vlan/lower_bond/lower_b/device/numa_node", "3\n"),
            ("class/net/split/lower_a/device/numa_node", "0\n"),
            ("class/net/split/lower_b/device/numa_node", "1\n"),
        ];
        write(&root.path().join("sys"), &files);
        let cases =
            [("eth0", "0000:81:00.0"), ("eth1", "0000:01:00.0"), ("vlan", "N/A"), ("split", "")];
        assert_eq!(
            cases.map(|(name, address)| node_of_interface(root.path(), name, address)),
            [Some(1), None, Some(3), None]
        );
    }
}
