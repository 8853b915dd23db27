//! Hosts that have only `sshd`, and goodput or iperf3.

use crate::{PAYLOAD_SHARE, suspects};
use lab::{Cluster, Goodput, PlantedFault, Process, Signal, Way, assert_near, file_servers::Sshd};
use model::mesh::Mesh;
use std::{fs, os::unix::fs::symlink};

const RATE: u64 = 10_000_000;

struct Rack {
    cluster: Cluster,
    goodput: Goodput,
    daemons: Vec<Sshd>,
}

impl Rack {
    /// Each host has `shell` as its `sh`, and one of `programs`.
    fn new(shell: &str, programs: &[&str], faults: &[PlantedFault]) -> Self {
        let (cluster, goodput) =
            (Cluster::new(programs.len(), RATE, "cubic", faults), lab::goodput!());
        let start = |(host, program): (&lab::Host, &&str)| {
            let folder = goodput.folder().join(host.ipv4().to_string());
            fs::create_dir(&folder).unwrap();
            for name in ["sh", "grep", "sleep", program] {
                let real = if name == "goodput" {
                    goodput.binary().into()
                } else {
                    lab::program(if name == "sh" { shell } else { name })
                };
                symlink(real, folder.join(name)).unwrap();
            }
            Sshd::start(host, &format!("SetEnv PATH={}", folder.display()))
        };
        let daemons = Vec::from_iter(cluster.hosts.iter().zip(programs).map(start));
        let others = daemons[1..].iter().map(|sshd| {
            format!("Host {}\nInclude {}\n", sshd.address(), sshd.client_config().display())
        });
        daemons[0].configure_client(&others.collect::<String>());
        Self { cluster, goodput, daemons }
    }

    fn spawn(&self, flags: &str) -> Process {
        let args = format!("mesh {} --ssh {flags}", self.cluster.names().join(" "));
        Process::spawn(
            self.daemons[0].client(&mut self.goodput.on(&self.cluster.controller).command(args)),
        )
    }

    /// How many servers and clients run on the hosts.
    fn running(&self) -> usize {
        let on = |host: &lab::Host| {
            host.run(format!("pgrep --nslist net --ns {} -x goodput|iperf3", host.process_id()))
                .stdout
        };
        self.cluster.hosts.iter().map(|host| on(host).lines().count()).sum()
    }
}

#[test]
fn goodput_and_iperf3_take_part_through_one_login_each() {
    let slow = PlantedFault::SlowPort { host: 1, way: Way::Sending, rate: RATE / 4 };
    let rack = Rack::new("sh", &["goodput", "iperf3", "iperf3", "true"], &[slow]);
    let mesh: Mesh = rack.spawn("--time 1 --json").wait().expect_code(1).parse();
    assert_eq!(suspects(&mesh), ["Slow 2 Sending"], "{mesh:?}");
    assert!(mesh.failures[0].error.contains("none of goodput, iperf3 is installed"));
    assert!(
        mesh.pairs.iter().filter(|pair| pair.is_measured()).all(|pair| pair
            .loss_probe
            .unwrap()
            .packets
            > 200)
    );
    assert!(
        rack.daemons
            .iter()
            .all(|sshd| sshd.process.stderr().matches("Accepted publickey").count() == 1)
    );
    assert_eq!(rack.running(), 0);
}

#[test]
fn a_hub_with_only_iperf3_takes_all_senders_at_once() {
    let rack = Rack::new("bash", &["iperf3", "goodput", "goodput", "iperf3"], &[]);
    for flag in ["--to", "--from"] {
        let mesh: Mesh =
            rack.spawn(&format!("{flag} 10.78.0.1 --time 3 --json")).wait().success().parse();
        assert_near(mesh.total_bits_per_second.unwrap(), RATE as f64 * PAYLOAD_SHARE, 0.1);
        assert_eq!(rack.running(), 0);
    }
}

#[test]
fn nothing_stays_running_after_ctrl_c_a_kill_or_a_lost_connection() {
    let rack = Rack::new("sh", &["goodput", "iperf3", "iperf3", "iperf3"], &[]);
    for signal in [Some(Signal::Interrupt), Some(Signal::Kill), None] {
        let mesh = rack.spawn("--time 50 --rate 1M --timeout 3s");
        mesh.wait_for("four servers and two clients", || (rack.running() == 6).then_some(()));
        match signal {
            Some(signal) => drop(mesh.stop(signal)),
            None => rack.cluster.drop_matching("ip saddr 10.78.0.5"),
        }
        lab::wait_until("the hosts to stop all that they ran", || rack.running() == 0);
    }
}
