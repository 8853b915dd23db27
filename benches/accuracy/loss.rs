//! The datagrams that each tool reports lost, against those that really were dropped.

use crate::links::{self, DATAGRAM_BYTES, Link, Outcomes};
use lab::{
    Direction,
    bench::{Load, Options, Report, Tool},
};

const DROP_EVERY: u64 = 50;

#[derive(Clone, Copy)]
struct Loss {
    reported: i64,
    dropped: i64,
}

fn trial(link: Link, tool: &Tool, seconds: u32) -> Result<Loss, String> {
    let lab = link.build(0, &format!("up.drop_every={DROP_EVERY}"));
    let rate = link.bits_per_second / 5 * 4;
    // A whole number of the rule's cycles, so that the very last datagram is one that is dropped.
    let datagrams = rate * u64::from(seconds) / (8 * u64::from(DATAGRAM_BYTES));
    let load = Load {
        seconds,
        datagram_bytes: Some(DATAGRAM_BYTES),
        datagrams: Some(datagrams.next_multiple_of(DROP_EVERY)),
        bits_per_second: Some(rate),
        ..Load::default()
    };
    let reading = tool.measure(&lab.client, &lab.server, &load)?;
    links::check_relay(&lab)?;
    // What overflows the queue or the receiver's socket is just as lost.
    let overflow = lab.queue_drops(Direction::Up) + lab.server.counter("UdpRcvbufErrors");
    let dropped = (lab.dropped(Direction::Up) + overflow) as i64;
    Ok(Loss { reported: reading.lost.ok_or("it reported no loss figure")?, dropped })
}

pub fn run(options: &Options, tools: &[Tool], report: &mut Report) {
    let seconds = options.seconds.div_ceil(2);
    let outcomes = links::measure("loss", options, tools, |link, tool| trial(link, tool, seconds));
    if outcomes.is_empty() {
        return;
    }
    let worst = |losses: &[Loss]| {
        losses.iter().copied().max_by_key(|loss| loss.reported.abs_diff(loss.dropped))
    };
    let mut table = links::table(&["Link"], tools);
    for Outcomes { link, by_tool } in outcomes {
        let ours = &by_tool[0];
        let met = ours.len() == options.rounds as usize
            && ours.iter().all(|loss| loss.reported == loss.dropped);
        let verdict = report.verdict(&format!("exact loss on {link}"), met);
        let cells = by_tool.iter().map(|losses| {
            let text = worst(losses).map(|loss| format!("{} of {}", loss.reported, loss.dropped));
            links::cell(text, losses.len(), options)
        });
        table.row([link.to_string()].into_iter().chain(cells).chain([format!("exact, {verdict}")]));
    }
    report.heading("UDP loss");
    report.print(format!(
        "Datagrams reported lost, of those dropped: the worst of {} × {seconds} s.",
        options.rounds
    ));
    report.print(table);
}
