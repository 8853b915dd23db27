//! The links under test, and running every tool on each of them.

use lab::{
    Lab,
    bench::{Options, Table, Tool},
};
use std::{fmt, thread};

pub const DATAGRAM_BYTES: u32 = 1448;
/// Enough data waits in the queue that the link stays full through a late ACK or a busy moment.
const MARGIN_MS: u64 = 50;

#[derive(Clone, Copy)]
pub struct Link {
    pub bits_per_second: u64,
    delay_ms: u64,
}

impl Link {
    const fn new(bits_per_second: u64, delay_ms: u64) -> Self {
        Self { bits_per_second, delay_ms }
    }

    pub fn is_slowest(self) -> bool {
        self.bits_per_second < 1_000_000
    }

    /// The link, with a receive window that fills it and a queue that holds that whole window, and
    /// `excess_bytes` more. Nothing is lost, so the link's rate is the truth in every second: after
    /// a loss, TCP delivers nothing until the retransmission, and then a burst.
    pub fn build(self, excess_bytes: u64, more: &str) -> Lab {
        let Self { bits_per_second, delay_ms } = self;
        let buffer_bytes = (3 * bits_per_second / 8 * (delay_ms + MARGIN_MS) / 1000).max(32_768);
        Lab::new(format!(
            "rate='{bits_per_second}'\ndelay='{delay_ms}ms'\nqueue={}\ncongestion='cubic'\n\
             server_sysctl={{'net.ipv4.tcp_rmem'='4096 {buffer_bytes} {buffer_bytes}'}}\n{more}",
            (buffer_bytes + excess_bytes) / 1000
        ))
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.bits_per_second {
            rate @ ..1_000_000 => write!(f, "{} kbit/s", rate / 1000)?,
            rate @ ..1_000_000_000 => write!(f, "{} Mbit/s", rate / 1_000_000)?,
            rate => write!(f, "{} Gbit/s", rate / 1_000_000_000)?,
        }
        if self.delay_ms > 0 { write!(f, ", {} ms", self.delay_ms) } else { Ok(()) }
    }
}

/// The links of a group cost so little CPU that they run side by side, each in its own lab.
const GROUPS: [(&str, &[Link]); 3] = [
    (
        "slow",
        &[
            Link::new(512_000, 0),
            Link::new(512_000, 50),
            Link::new(10_000_000, 0),
            Link::new(10_000_000, 50),
        ],
    ),
    ("100M", &[Link::new(100_000_000, 0), Link::new(100_000_000, 50)]),
    ("1G", &[Link::new(1_000_000_000, 0)]),
];

/// For one link: each tool's outcome in each round, without those in which it gave no result.
pub struct Outcomes<T> {
    pub link: Link,
    pub by_tool: Vec<Vec<T>>,
}

/// Runs `trial` for every tool on the links that were asked for under `section`.
pub fn measure<T: Send>(
    section: &str,
    options: &Options,
    tools: &[Tool],
    trial: impl Fn(Link, &Tool) -> Result<T, String> + Sync,
) -> Vec<Outcomes<T>> {
    let mut all = Vec::new();
    for (group, links) in GROUPS {
        let case = format!("{section}-{group}");
        if !options.wants(&case) {
            continue;
        }
        let none_yet = || tools.iter().map(|_| Vec::new()).collect();
        let mut outcomes: Vec<_> =
            links.iter().map(|&link| Outcomes { link, by_tool: none_yet() }).collect();
        for round in 1..=options.rounds {
            eprintln!("{case}, round {round} of {}", options.rounds);
            // Paced senders may spin, so only under TCP do the tools share the slow links' turn.
            let together = if case == "tcp-slow" { tools.len() } else { 1 };
            for first in (0..tools.len()).step_by(together) {
                let trial = &trial;
                thread::scope(|scope| {
                    for Outcomes { link, by_tool } in &mut outcomes {
                        for (kept, tool) in by_tool.iter_mut().zip(tools).skip(first).take(together)
                        {
                            let link = *link;
                            scope.spawn(move || match trial(link, tool) {
                                Ok(outcome) => kept.push(outcome),
                                Err(error) => eprintln!("{} on {link}: {error}", tool.name()),
                            });
                        }
                    }
                });
            }
        }
        all.extend(outcomes);
    }
    all
}

/// A table with a column for each tool, between the first titles and goodput's verdict.
pub fn table(first: &[&str], tools: &[Tool]) -> Table {
    let titles = first.iter().map(|title| title.to_string()).chain(tools.iter().map(Tool::name));
    Table::new(titles.chain(["goodput's target".into()]))
}

/// A tool's cell, which tells of rounds that gave no result.
pub fn cell(text: Option<String>, results: usize, options: &Options) -> String {
    match (text, options.rounds as usize - results) {
        (None, _) => "failed".into(),
        (Some(text), 0) => text,
        (Some(text), failed) => format!("{text}; {failed} failed"),
    }
}

/// A lab whose relay fell behind was not the link that it claims to be.
pub fn check_relay(lab: &Lab) -> Result<(), String> {
    match lab.relay_drops() {
        0 => Ok(()),
        drops => Err(format!("the lab's delay relay lost {drops} frames; the machine is too busy")),
    }
}
