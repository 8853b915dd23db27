//! A lab with every kind of server that the studies use, and a history of its own.

use lab::{
    Goodput, Lab, Server,
    file_servers::{Sshd, Vsftpd},
};
use std::time::Duration;

const FILE_BYTES: u64 = 200_000_000;
const MAX_STUDY: Duration = Duration::from_secs(3600);

pub struct Site {
    goodput: Goodput,
    /// Each target as the page shows it, and as it is.
    targets: Vec<(&'static str, String)>,
    sshd: Sshd,
    _others: (Vsftpd, Server, Server),
    lab: Lab,
}

impl Site {
    pub fn new(link: &str) -> Self {
        let lab = Lab::new(link);
        let (sshd, ftp) = (Sshd::start(&lab.server, ""), Vsftpd::start(&lab.server, ""));
        let (iperf3, iperf2) = (lab.server.iperf3_server(""), lab.server.iperf2_server(""));
        // Nothing on the way compresses, so zeros will do.
        sshd.add_sparse_file("big", FILE_BYTES);
        ftp.add_sparse_file("big", FILE_BYTES);
        let address = lab.server.ipv4();
        let targets = vec![
            ("sftp://server/big", sshd.url("big")),
            ("sftp://server", sshd.url("")),
            ("ftp://server/big", ftp.url("big")),
            ("iperf3://server", format!("iperf3://{address}:{}", iperf3.port)),
            ("iperf2://server", format!("iperf2://{address}:{}", iperf2.port)),
        ];
        let goodput = lab::goodput!().on(&lab.client);
        Self { goodput, targets, sshd, _others: (ftp, iperf3, iperf2), lab }
    }

    /// Reshapes the link under the running servers, so that the targets stay the same.
    pub fn set_download_rate(&self, rate: &str) {
        let bytes_per_second = model::units::parse_rate(rate).expect("a rate") / 8;
        // The lab's own proportions: a burst of 4 ms, and a queue of the round trip plus 20 ms.
        let burst = bytes_per_second / 250;
        let queue = bytes_per_second as f64 * (self.lab.scenario.delay.as_secs_f64() + 0.02);
        for change in [
            format!("root handle 1: tbf rate {rate}bit burst {burst} limit {queue:.0}"),
            format!("parent 1:1 bfifo limit {queue:.0}"),
        ] {
            self.lab.router().run(format!("tc qdisc change dev to-client {change}")).success();
        }
    }

    /// Runs goodput on the client, and gives what it printed.
    pub fn run(&self, shown: &str) -> String {
        let real = |word| {
            let target = self.targets.iter().find(|(shown, _)| *shown == word);
            target.map_or(word, |(_, real)| real.as_str())
        };
        let words: Vec<_> = shown.split_whitespace().map(real).collect();
        let mut command = self.goodput.command(words.join(" "));
        lab::run_within(self.sshd.client(&mut command), MAX_STUDY).success().stdout
    }
}
