//! The steady rate that each tool reports, against the rate of the link.

use crate::links::{self, DATAGRAM_BYTES, Link, Outcomes};
use analysis::stats::median;
use lab::{
    Direction, Scenario,
    bench::{Load, Options, Report, Tool},
};

const WARM_UP_SECONDS: u32 = 2;

#[derive(Clone, Copy)]
pub enum Transport {
    Tcp,
    /// Sent a twentieth faster than the link, so that the link sets the rate.
    Udp,
}

impl Transport {
    fn truth(self, link: Link) -> f64 {
        let scenario = Scenario::parse(&format!("rate='{}'", link.bits_per_second));
        let scenario = scenario.expect("a rate alone is a scenario");
        match self {
            Self::Tcp => scenario.tcp_bits_per_second(Direction::Up),
            Self::Udp => scenario.udp_bits_per_second(Direction::Up, DATAGRAM_BYTES),
        }
    }

    fn load(self, link: Link, seconds: u32) -> Load {
        let load = Load { seconds, warm_up_seconds: WARM_UP_SECONDS, ..Load::default() };
        match self {
            Self::Tcp => load,
            Self::Udp => Load {
                datagram_bytes: Some(DATAGRAM_BYTES),
                bits_per_second: Some((1.05 * self.truth(link)) as u64),
                buffer_bytes: Some(largest_buffer_bytes()),
                ..load
            },
        }
    }
}

/// Up to 4 MiB, but no more than the kernel grants, or iperf3 refuses to run.
fn largest_buffer_bytes() -> u32 {
    let limit = |name| {
        let text = std::fs::read_to_string(format!("/proc/sys/net/core/{name}")).ok()?;
        text.trim().parse().ok()
    };
    ["rmem_max", "wmem_max"].into_iter().filter_map(limit).fold(4 << 20, u32::min)
}

pub fn run(transport: Transport, options: &Options, tools: &[Tool], report: &mut Report) {
    let (section, title) = match transport {
        Transport::Tcp => ("tcp", "TCP rate"),
        Transport::Udp => ("udp", "UDP rate"),
    };
    let error_percent = |link: Link, tool: &Tool| {
        let load = transport.load(link, options.seconds);
        let excess = load.bits_per_second.map_or(0.0, |rate| rate as f64 - transport.truth(link));
        let lab = link.build((excess / 8.0) as u64 * u64::from(WARM_UP_SECONDS + load.seconds), "");
        let reading = tool.measure(&lab.client, &lab.server, &load)?;
        links::check_relay(&lab)?;
        Ok(100.0 * (reading.bits_per_second / transport.truth(link) - 1.0))
    };
    let outcomes = links::measure(section, options, tools, error_percent);
    if outcomes.is_empty() {
        return;
    }
    let mut table = links::table(&["Link", "Truth, Mbit/s"], tools);
    for Outcomes { link, by_tool } in outcomes {
        let allowed = if link.is_slowest() { 1.0 } else { 0.25 };
        let ours = &by_tool[0];
        let met = ours.len() == options.rounds as usize
            && median(ours).is_some_and(|error| error.abs() <= allowed);
        let verdict = report.verdict(&format!("{title} on {link}"), met);
        let cells = by_tool.iter().map(|errors| {
            links::cell(median(errors).map(|error| format!("{error:+.2}%")), errors.len(), options)
        });
        let first = [link.to_string(), format!("{:.3}", transport.truth(link) / 1e6)];
        table.row(first.into_iter().chain(cells).chain([format!("{allowed}% {verdict}")]));
    }
    report.heading(title);
    report.print(format!(
        "Error of the receiver's rate: the median of {} × {} s, each after {WARM_UP_SECONDS} s of \
         warm-up.",
        options.rounds, options.seconds
    ));
    report.print(table);
}
