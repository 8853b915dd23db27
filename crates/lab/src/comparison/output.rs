//! What each program's output claims.

use super::case::{Case, Directions, Program, Protocol};
use model::{Basis, Direction, Role, Run};
use serde_json::Value;

/// One end's account of a test.
#[derive(Debug, Clone, Default)]
pub(super) struct Report {
    pub figures: Vec<Figure>,
    pub error: Option<String>,
    pub cut_short: bool,
    /// Their codes.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Figure {
    pub direction: Direction,
    pub bits_per_second: f64,
    /// False where the output has only each stream's rate, over times of their own.
    pub has_rate: bool,
    pub basis: Basis,
    pub seconds: f64,
    /// Where they are given exactly.
    pub bytes: Option<u64>,
    pub lost_datagrams: Option<i64>,
    /// The mean rate of the intervals, and whose count they are.
    pub intervals: Option<(f64, Basis)>,
}

impl Figure {
    pub fn new(direction: Direction, bits_per_second: f64, basis: Basis, seconds: f64) -> Self {
        Self {
            direction,
            bits_per_second,
            has_rate: true,
            basis,
            seconds,
            bytes: None,
            lost_datagrams: None,
            intervals: None,
        }
    }
}

/// `None` if the output holds no account of the test, or not yet.
pub(super) fn read(case: &Case, role: Role, stdout: &str) -> Option<Report> {
    match (case.ends.program(role), case.ends.protocol) {
        (Program::Native, _) => native(case, stdout),
        (_, Protocol::Iperf3) => iperf3(case, role, stdout),
        (_, Protocol::Iperf2) => iperf2(case, role, stdout),
        (_, Protocol::Nuttcp) => nuttcp(case, stdout),
    }
}

fn documents(text: &str) -> impl Iterator<Item = Value> {
    serde_json::Deserializer::from_str(text).into_iter().map_while(Result::ok)
}

/// From bytes and seconds.
fn mean_rate(intervals: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (bytes, seconds) = intervals.reduce(|sum, next| (sum.0 + next.0, sum.1 + next.1))?;
    Some(8.0 * bytes / seconds)
}

fn native(case: &Case, stdout: &str) -> Option<Report> {
    let run = |mut document: Value| {
        let finished = document["event"] == "finished";
        serde_json::from_value::<Run>(if finished { document["data"].take() } else { document })
            .ok()
    };
    // An iperf2 server logs streams that arrive apart as tests of their own.
    let streams = |run: &Run| run.flows().map(|(_, flow)| flow.streams.len()).sum::<usize>();
    let run = documents(stdout).filter_map(run).max_by_key(streams)?;
    let figure = |(direction, flow): (Direction, &model::Flow)| {
        let total = &flow.total;
        let spans = flow.intervals.iter().map(|each| (each.bytes as f64, each.end - each.start));
        Figure {
            bytes: total.received_bytes,
            lost_datagrams: total.udp.as_ref().and_then(|udp| udp.lost?.try_into().ok()),
            intervals: mean_rate(spans).zip(flow.intervals.first().map(|first| first.basis)),
            ..Figure::new(direction, total.bits_per_second, total.basis, total.seconds)
        }
    };
    let is_whole = |flow: &model::Flow| {
        run.role == Role::Client
            || case.ends.protocol != Protocol::Iperf2
            || flow.streams.len() == case.plan.streams as usize
    };
    Some(Report {
        figures: run.flows().filter(|(_, flow)| is_whole(flow)).map(figure).collect(),
        error: run.error.clone(),
        cut_short: run.cut_short,
        warnings: run.warnings.iter().map(|warning| warning.code.clone()).collect(),
    })
}

fn iperf3(case: &Case, role: Role, stdout: &str) -> Option<Report> {
    let document = documents(stdout).next()?;
    let figure = |direction: &Direction| {
        let second = case.plan.direction == Directions::Duplex && *direction == Direction::Down;
        let suffix = if second { "_bidir_reverse" } else { "" };
        let sum = &document["end"][format!("sum_received{suffix}")];
        let intervals =
            document["intervals"].as_array()?.iter().map(|each| &each[format!("sum{suffix}")]);
        let measured =
            intervals.filter(|sum| sum["omitted"] == false && role.receives() == *direction);
        // Both directions share the intervals, which go on after the shorter one has ended.
        let duplex = case.plan.direction == Directions::Duplex;
        let mut left = sum["seconds"].as_f64().filter(|_| duplex).unwrap_or(f64::MAX);
        let spans = measured.filter_map(|sum| {
            let seconds = sum["seconds"].as_f64()?.min(left);
            left -= seconds;
            Some((sum["bytes"].as_f64()?, seconds))
        });
        Some(Figure {
            bytes: sum["bytes"].as_u64(),
            lost_datagrams: sum["lost_packets"].as_i64(),
            intervals: mean_rate(spans).map(|rate| (rate, Basis::Receiver)),
            ..Figure::new(
                *direction,
                sum["bits_per_second"].as_f64()?,
                Basis::Receiver,
                sum["seconds"].as_f64()?,
            )
        })
    };
    let warnings = document["end"]["warnings"].as_array().into_iter().flatten();
    Some(Report {
        figures: case.plan.directions().iter().filter_map(figure).collect(),
        error: document["error"].as_str().map(String::from),
        cut_short: false,
        warnings: warnings.filter_map(|warning| Some(warning["code"].as_str()?.into())).collect(),
    })
}

/// `[ *1] 0.0000-0.3124 sec  42000 Bytes  1075524 bits/sec   0.008 ms 0/42 (0%)`
struct Iperf2Line {
    is_sum: bool,
    is_reversed: bool,
    seconds: f64,
    bits_per_second: f64,
    lost: Option<i64>,
}

impl Iperf2Line {
    fn parse(line: &str) -> Option<Self> {
        let (id, rest) = line.split_once(']')?;
        let (span, rest) = rest.split_once(" sec ")?;
        let (amounts, rest) = rest.split_once(" bits/sec")?;
        Some(Self {
            is_sum: id.contains("SUM"),
            is_reversed: id.contains('*'),
            seconds: span.split_once('-')?.1.trim().parse().ok()?,
            bits_per_second: amounts.split_whitespace().last()?.parse().ok()?,
            lost: rest
                .split_once('/')
                .and_then(|(left, _)| left.split_whitespace().last()?.parse().ok()),
        })
    }
}

fn iperf2(case: &Case, role: Role, stdout: &str) -> Option<Report> {
    let (plan, lines) = (&case.plan, Vec::from_iter(stdout.lines().filter_map(Iperf2Line::parse)));
    let duplex = plan.direction == Directions::Duplex;
    let figure = |direction: Direction, basis: Basis| {
        // A line about UDP is the receiver's if it counts loss. Only a client's marks say which
        // half of a two-way test a line is about.
        let fits = |line: &&Iperf2Line| match (duplex, plan.udp) {
            (true, _) => {
                role == Role::Client
                    && !line.is_sum
                    && line.is_reversed == (direction == Direction::Down)
            }
            (_, true) => line.lost.is_some() == (basis == Basis::Receiver),
            _ => true,
        };
        let (sums, streams): (Vec<_>, Vec<_>) =
            lines.iter().filter(fits).partition(|line| line.is_sum);
        if streams.len() < plan.streams as usize || sums.len() > 1 {
            return None;
        }
        let shown = if sums.is_empty() { &streams } else { &sums };
        let seconds = shown.iter().map(|line| line.seconds).fold(0.0, f64::max);
        // Streams that each send an amount end at different times, so their rates do not add up.
        let adds_up = shown.len() == 1 || !plan.udp || plan.seconds.is_some();
        let bits: f64 = shown.iter().map(|line| line.bits_per_second * line.seconds).sum();
        let rate = bits / seconds.max(f64::EPSILON);
        let lost_datagrams = streams.iter().map(|line| line.lost).sum();
        Some(Figure {
            lost_datagrams,
            has_rate: adds_up,
            ..Figure::new(direction, rate, basis, seconds)
        })
    };
    let best = |direction: &Direction| match (role.receives() == *direction, plan.udp) {
        (true, _) => figure(*direction, Basis::Receiver),
        (false, true) => {
            figure(*direction, Basis::Receiver).or_else(|| figure(*direction, Basis::Sender))
        }
        (false, false) if case.ends.program(role).is_goodput() => {
            figure(*direction, Basis::Acknowledged)
        }
        (false, false) => figure(*direction, Basis::Sender),
    };
    let figures: Vec<_> = plan.directions().iter().filter_map(best).collect();
    (!figures.is_empty()).then(|| Report { figures, ..Report::default() })
}

fn nuttcp(case: &Case, stdout: &str) -> Option<Report> {
    let value = |key: &str| -> Option<f64> {
        stdout.split_whitespace().rev().find_map(|word| word.strip_prefix(key)?.parse().ok())
    };
    let (rate, seconds) = (value("rate_Mbps=")? * 1e6, value("real_seconds=")?);
    let figure = Figure {
        lost_datagrams: value("drop=").map(|lost| lost as i64),
        ..Figure::new(case.plan.directions()[0], rate, Basis::Receiver, seconds)
    };
    Some(Report { figures: vec![figure], ..Report::default() })
}
