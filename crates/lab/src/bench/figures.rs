//! What each tool's output says that the receiver got.

use super::Load;
use crate::{Output, Process, TIMEOUT};
use model::Run;

/// The receiver's rate, and the datagrams it counted as lost.
type Figures = Option<(f64, Option<i64>)>;

pub fn goodput_figures(output: &Output) -> Figures {
    let total = serde_json::from_str::<Run>(&output.stdout).ok()?.up?.total;
    Some((total.bits_per_second, total.udp.and_then(|udp| udp.lost?.try_into().ok())))
}

pub fn iperf3_figures(output: &Output) -> Figures {
    let document: serde_json::Value = serde_json::from_str(&output.stdout).ok()?;
    let received = &document["end"]["sum_received"];
    Some((received["bits_per_second"].as_f64()?, received["lost_packets"].as_i64()))
}

/// iperf2 and nuttcp cannot omit a warm-up, so their steady rate is the mean of the receiver's
/// one-second intervals after it. The last is left out, as it may not be whole.
fn steady_rate(rates: &[f64], load: &Load) -> Option<f64> {
    let first = load.warm_up_seconds as usize;
    let steady = rates.get(first..first + (load.seconds as usize - 1).max(1))?;
    Some(steady.iter().sum::<f64>() / steady.len() as f64)
}

// Columns of iperf2's CSV.
const ID: usize = 5;
const SPAN: usize = 6;
const BYTES: usize = 7;
const RATE: usize = 8;
const LOST: usize = 10;

/// The whole lines so far. From 2.2 they have a heading, and the span takes two columns.
fn iperf2_rows(server: &Process) -> Vec<Vec<String>> {
    let text = server.stdout();
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    let row = |line: &str| {
        let mut row: Vec<_> = line.split(',').map(String::from).collect();
        if row.len() > RATE + 1 && !row[SPAN].contains('-') {
            let end = row.remove(SPAN + 1);
            row[SPAN] += &format!("-{end}");
        }
        row
    };
    lines.map(row).filter(|row| row.len() > RATE).collect()
}

/// All streams' bytes over the longest one's time. iperf2's own sum leaves out streams that
/// connect late.
pub fn iperf2_sum(server: &Process, load: &Load) -> Figures {
    let all_streams = || {
        let stream = |row: Vec<String>| {
            let number = |column: usize| row[column].parse::<f64>().ok();
            number(ID).filter(|id| *id > 0.0)?;
            Some((8.0 * number(BYTES)?, number(RATE)?))
        };
        let streams: Vec<_> = iperf2_rows(server).into_iter().filter_map(stream).collect();
        (Some(streams.len()) >= load.streams.map(usize::from)).then_some(streams)
    };
    let streams = crate::check::poll(TIMEOUT, all_streams)?;
    let seconds = streams.iter().map(|(bits, rate)| bits / rate).fold(0.0, f64::max);
    Some((streams.iter().map(|(bits, _)| bits).sum::<f64>() / seconds, None))
}

/// From the server, since only it knows what arrived.
pub fn iperf2_figures(server: &Process, load: &Load) -> Figures {
    // The summary spans the whole test, as only the first interval does otherwise.
    let spans_from_zero = if load.warm_up_seconds > 0 { 2 } else { 1 };
    let with_summary = || {
        let rows = iperf2_rows(server);
        let mut from_zero = rows.iter().filter(|row| row[SPAN].starts_with("0.0-"));
        Some((from_zero.nth(spans_from_zero - 1)?.clone(), rows))
    };
    let (summary, rows) = crate::check::poll(TIMEOUT, with_summary)?;
    let rates: Vec<f64> = rows.iter().filter_map(|row| row[RATE].parse().ok()).collect();
    let rate = match load.warm_up_seconds {
        0 => summary[RATE].parse().ok()?,
        _ => steady_rate(&rates, load)?,
    };
    Some((rate, summary.get(LOST).and_then(|lost| lost.parse().ok())))
}

pub fn nuttcp_figures(output: &Output, load: &Load) -> Figures {
    let values = |key: &str| -> Vec<f64> {
        let words = output.stdout.split_whitespace();
        words.filter_map(|word| word.strip_prefix(key)?.parse().ok()).collect()
    };
    let rates = values("rate_Mbps=");
    let (summary, intervals) = rates.split_last()?;
    let rate = if load.warm_up_seconds == 0 { *summary } else { steady_rate(intervals, load)? };
    Some((rate * 1e6, values("drop=").last().map(|lost| *lost as i64)))
}

/// For UDP, from the datagrams that arrived.
pub fn xfr_figures(output: &Output, load: &Load) -> Figures {
    let document: serde_json::Value = serde_json::from_str(&output.stdout).ok()?;
    let Some(bytes) = load.datagram_bytes else {
        return Some((1e6 * document["throughput_mbps"].as_f64()?, None));
    };
    let (udp, millis) = (&document["udp_stats"], document["duration_ms"].as_f64()?);
    Some((
        8e3 * f64::from(bytes) * udp["packets_received"].as_f64()? / millis,
        udp["lost"].as_i64(),
    ))
}
