//! A capacity search, for people.

use analysis::capacity::{Capacity, Limit, Options, Phase, Step, Verdict};
use model::{
    Direction, Target,
    units::{format_percent, format_rate, format_time},
};

pub const HEADINGS: [&str; 6] = ["step", "sent", "arrived", "lost", "delay rise", "outcome"];

fn row([step, sent, arrived, lost, rise, outcome]: [&str; 6]) -> String {
    format!("{step:<10} {sent:>12} {arrived:>12} {lost:>7} {rise:>11}  {outcome}")
}

pub fn heading(target: &Target, options: Options, tcp_bits_per_second: Option<f64>) -> String {
    let way = if options.direction == Direction::Up { "up to" } else { "down from" };
    let tcp = tcp_bits_per_second.map_or("TCP gave no rate to start from".into(), |rate| {
        format!("TCP got {}", format_rate(rate))
    });
    let titles = row(HEADINGS);
    format!("Searching with UDP {way} {target}; {tcp}\n\n{titles}")
}

pub fn step(step: &Step) -> String {
    row(cells(step).each_ref().map(String::as_str))
}

pub fn cells(step: &Step) -> [String; 6] {
    let name = match step.phase {
        Phase::Tcp | Phase::Bracket => "bracket",
        Phase::Background => "background",
        Phase::Refine => "refine",
        Phase::Confirm => "confirm",
        Phase::Train => "train",
    };
    let outcome = match (step.verdict, step.phase) {
        (Verdict::Passed, Phase::Train) => "no queue",
        (Verdict::Passed, Phase::Background) => "what is lost anyway",
        (Verdict::Passed, _) => "passed",
        (Verdict::Loss, _) => "too much loss",
        (Verdict::Delay, Phase::Train) => "queued",
        (Verdict::Delay, _) => "growing delay",
        (Verdict::ReceiverDrops, _) => "the receiver dropped it",
        (Verdict::SenderLimited, _) => "passed, but the sender fell short",
    };
    let rise = step
        .delay_rise_seconds
        .map_or("-".into(), |rise| format!("{:+.1} ms", (1e4 * rise).round() / 10.0 + 0.0));
    let [sent, arrived] =
        [step.sent_bits_per_second, step.received_bits_per_second].map(format_rate);
    [name.into(), sent, arrived, format_percent(step.loss_percent), rise, outcome.into()]
}

/// `None` if no rate was found.
pub fn result(capacity: &Capacity) -> Option<String> {
    let line =
        |name: &str, figure: String, meaning: &str| format!("\n{name:<10} {figure:>12}  {meaning}");
    let bytes = capacity.datagram_bytes?;
    let threshold = format_percent(capacity.loss_threshold_percent);
    let meaning = format!("payload of {bytes}-byte datagrams, with loss under {threshold}");
    let mut text = line("Capacity", format_rate(capacity.bits_per_second?), &meaning);
    let remark = match capacity.limit {
        Some(Limit::Path) => "UDP pushes other people's TCP aside, so not all of it may be free",
        Some(Limit::MaxRate) => "the path may carry more: --max-rate was reached",
        Some(Limit::Sender) => {
            "the sender could send no faster: its own link or its CPU is the limit"
        }
        Some(Limit::Receiver) => "the path may carry more: the receiver's own socket overflowed",
        None => "rough: the search did not finish",
    };
    text += &line("", String::new(), remark);
    match (capacity.available_bits_per_second, capacity.available_below_bits_per_second) {
        (Some(0.0), Some(below)) => {
            let meaning = format!("even trains at {} met a queue", format_rate(below));
            text += &line("Available", "next to none".into(), &meaning);
        }
        (Some(free), _) => {
            text +=
                &line("Available", format_rate(free), "what was free: short trains met no queue");
        }
        (None, _) => {}
    }
    if let Some(loss) = capacity.background_loss_percent.filter(|loss| *loss > 0.0) {
        text += &line(
            "Background",
            format_percent(loss),
            "lost even with room to spare: not congestion",
        );
    }
    let rises = capacity.steps.iter().filter_map(|step| step.delay_rise_seconds);
    if let Some(rise) = rises.reduce(f64::max).filter(|rise| *rise > 0.1) {
        text += &line("Queue", format_time(rise), "the most delay that an overload added");
    }
    Some(text)
}
