//! A diagnosis, for people.

use analysis::{
    reading::{TcpReading, UdpReading},
    stats::Estimate,
};
use model::{
    diagnosis::{Conclusion, Diagnosis, Experiment, Finding, Purpose, Segment},
    text::{counted, printable},
    units::{format_percent, format_rate, format_time},
};

const WIDTH: usize = 92;
/// Far more than any rule writes. A stored or imported diagnosis may hold anything.
const MAX_LINE: usize = 2000;

/// One line of progress.
pub fn experiment(Experiment { purpose, direction, run, .. }: &Experiment) -> String {
    let (plan, target) = (&run.plan, &run.target);
    let rate = format_rate(plan.rate_bits_per_second.unwrap_or(0) as f64);
    let streams = counted(plan.streams.into(), "stream");
    let what = match purpose {
        Purpose::Idle => "UDP, low rate".into(),
        Purpose::OneStream | Purpose::SeveralStreams if target.scheme.is_peer() => {
            format!("TCP, {streams}")
        }
        Purpose::OneStream
        | Purpose::SeveralStreams
        | Purpose::Application
        | Purpose::ApplicationStreams => {
            format!("{}, {streams}", target.scheme.name().to_uppercase())
        }
        Purpose::SmallPackets => format!("TCP, MSS {}", plan.mss_bytes.unwrap_or(0)),
        Purpose::GentleStream => format!("TCP at {rate}"),
        Purpose::Ceiling | Purpose::NearCeiling | Purpose::Sustained => format!("UDP at {rate}"),
        Purpose::Loss => format!("UDP, light, {streams}"),
        Purpose::ReturnPath => "TCP, the way back".into(),
        Purpose::Via => format!("TCP with {target}"),
        Purpose::FarSegment => format!("TCP, the segment before {target}"),
    };
    let udp = UdpReading::of(run, *direction).map(|udp| {
        let queue =
            udp.queue().map_or(String::new(), |time| format!(", queued {}", format_time(time)));
        let range = Estimate::within(udp.plateau, &udp.levels());
        let rate = match *purpose == Purpose::Sustained && range.steadiness() < 0.9 {
            true => format!("{} to {}", format_rate(range.low), format_rate(range.high)),
            false => format_rate(udp.plateau),
        };
        format!("{rate}, {} lost{queue}", format_percent(100.0 * udp.loss()))
    });
    let tcp = || {
        let tcp = TcpReading::of(run, *direction)?;
        let rtt =
            tcp.loaded_rtt().map_or(String::new(), |t| format!(", round trip {}", format_time(t)));
        Some(if tcp.stalled() { "nothing arrived".into() } else { format_rate(tcp.rate) + &rtt })
    };
    let result = udp.or_else(tcp).unwrap_or("no result".into());
    format!("  {:<4}  {what:<24}  {result}", direction.name())
}

/// `text` after `lead`, folded and aligned. An indented line is a command, and stays whole.
fn hanging_indent(lead: &str, text: &str) -> String {
    let indent = lead.chars().count();
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines().map(|line| printable(line, MAX_LINE)) {
        if paragraph.starts_with(' ') {
            lines.push(paragraph);
            continue;
        }
        let mut line = String::new();
        for word in paragraph.split(' ') {
            if !line.is_empty() && indent + line.chars().count() + word.chars().count() >= WIDTH {
                lines.push(std::mem::take(&mut line));
            }
            line = if line.is_empty() { word.into() } else { format!("{line} {word}") };
        }
        lines.push(line);
    }
    format!("{lead}{}", lines.join(&format!("\n{:indent$}", "")))
}

pub fn finding_title(finding: &Finding) -> String {
    let way = finding.direction.map_or(String::new(), |way| format!(", {}", way.name()));
    let note = if finding.note { "Note: " } else { "" };
    format!("{note}{} ({}{way})", finding.summary, finding.cause.name())
}

fn finding(number: usize, finding: &Finding) -> String {
    let mut lines = vec![hanging_indent(&format!("{number}. "), &finding_title(finding))];
    lines.push(hanging_indent("   Evidence  ", &finding.evidence));
    lines.extend(finding.gain.as_ref().map(|gain| hanging_indent("   Gain      ", gain)));
    lines.push(hanging_indent("   Advice    ", &finding.advice));
    lines.join("\n")
}

fn segments(segments: &[Segment]) -> Option<String> {
    let mut lines = vec![format!("Segments, {}:", segments.first()?.direction.name())];
    let mut from = "this host".to_owned();
    let mut rows = Vec::new();
    for segment in segments {
        rows.push((format!("{from} to {}", segment.target), segment));
        from = segment.target.to_string();
    }
    let width = rows.iter().map(|(name, _)| name.chars().count()).max()?;
    for (name, segment) in rows {
        let mut line = format!("  {name:<width$}  ");
        line += &segment
            .bits_per_second
            .map_or("no result".into(), |rate| format!("{:>11} from here", format_rate(rate)));
        line.extend(segment.own_bits_per_second.map(|r| format!(", {} alone", format_rate(r))));
        line.extend(segment.bottleneck.then_some("  <- the limit"));
        lines.push(line);
        lines.extend(segment.note.as_ref().map(|note| hanging_indent("    ", &format!("{note}."))));
    }
    Some(lines.join("\n"))
}

/// The answer and its figures, in one line.
pub fn verdict(conclusion: &Conclusion, format_rate: impl Fn(f64) -> String) -> String {
    let figures = [
        conclusion.up_bits_per_second.map(|rate| format!("{} up", format_rate(rate))),
        conclusion.down_bits_per_second.map(|rate| format!("{} down", format_rate(rate))),
        conclusion.rtt_seconds.map(|time| format!("round trip {}", format_time(time))),
    ];
    let figures = figures.into_iter().flatten().collect::<Vec<_>>().join(", ");
    format!("{}: {figures}.", conclusion.sentence())
}

/// The verdict, the findings, the segments and what was not checked.
pub fn describe(diagnosis: &Diagnosis) -> String {
    let conclusion = &diagnosis.conclusion;
    let mut blocks = vec![verdict(conclusion, format_rate)];
    if diagnosis.cut_short {
        blocks[0] += "\nThe diagnosis was stopped early, so it may have missed a cause.";
    }
    blocks.extend(conclusion.findings.iter().zip(1..).map(|(found, n)| finding(n, found)));
    blocks.extend(segments(&conclusion.segments));
    if !conclusion.not_checked.is_empty() {
        let lines: Vec<_> =
            conclusion.not_checked.iter().map(|gap| hanging_indent("  - ", gap)).collect();
        blocks.push(format!("Not checked:\n{}", lines.join("\n")));
    }
    blocks.join("\n\n")
}

#[cfg(test)]
#[test]
fn long_text_is_folded_but_a_command_is_not() {
    let command = format!("    tc {}", "x ".repeat(60));
    let text = hanging_indent("> ", &format!("{}\x1b[2J:\n{command}", "word ".repeat(30)));
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.len() == 3 && lines[..2].iter().all(|line| line.len() <= WIDTH), "{text}");
    assert_eq!(lines[2], format!("  {command}"));
    assert!(!text.contains('\x1b'));
}
