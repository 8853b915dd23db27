//! What one test from a browser can tell, in words for someone who holds a phone.

use super::{examine, findings};
use model::{
    Direction, Run,
    diagnosis::{Cause, Experiment, Finding, Purpose},
    units::format_rate,
};
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct BrowserVerdict {
    pub findings: Vec<Finding>,
    /// Where the server's counters do not decide, the page knows whether its device kept up, and
    /// shows one of these in their place.
    pub if_busy: Option<Finding>,
    pub if_idle: Option<Finding>,
}

/// What can be done without a terminal. `is_device` is whether the browser's end is meant.
fn advice(cause: Cause, is_device: bool) -> &'static str {
    match cause {
        Cause::LinkRate => "Nothing to fix. Only a faster link would give more.",
        Cause::SenderCpu | Cause::ReceiverCpu if is_device => {
            "Close other apps, keep this page in front, or use a faster device."
        }
        Cause::ReceiveWindow | Cause::SendBuffer if is_device => {
            "This device keeps too little data on the way for so long a path. Another device may get more."
        }
        Cause::SenderCpu
        | Cause::ReceiverCpu
        | Cause::ReceiveWindow
        | Cause::SendBuffer
        | Cause::HostSetting
        | Cause::LocalLink => "Tell whoever runs the server. The path may carry more.",
        Cause::Bufferbloat => {
            "Calls and games suffer while the line is full. Turn on smart queue management (SQM) in the router, if it has that."
        }
        _ => {
            "On Wi-Fi, move closer to the access point and test again. A second device on the same network shows whether it is this one."
        }
    }
}

pub fn verdict(run: &Run) -> BrowserVerdict {
    let Some((direction, flow)) = run.flows().next() else { return BrowserVerdict::default() };
    let (elapsed_seconds, rate) = (flow.total.seconds, flow.total.bits_per_second);
    let experiments = [Experiment {
        udp_unanswered: false,
        purpose: Purpose::OneStream,
        direction,
        elapsed_seconds,
        run: run.clone(),
    }];
    let Some((_, mut facts)) = examine(&experiments, direction) else {
        return BrowserVerdict::default();
    };
    // The page shows the whole test's rate, and a second one would contradict it.
    (facts.one.rate.value, facts.user_rate) = (rate, rate);
    let (device_cpu, device_buffer) = match direction {
        Direction::Up => (Cause::SenderCpu, Cause::SendBuffer),
        Direction::Down => (Cause::ReceiverCpu, Cause::ReceiveWindow),
    };
    let reworded = |finding: Finding| Finding {
        summary: finding
            .summary
            .replace("The client", "This device")
            .replace("the client", "this device"),
        advice: advice(finding.cause, [device_cpu, device_buffer].contains(&finding.cause)).into(),
        gain: None,
        expected_bits_per_second: None,
        commands: Vec::new(),
        ..finding
    };
    let findings = Vec::from_iter(
        findings(&[facts]).into_iter().filter(|finding| !finding.note).map(reworded),
    );
    let Some(first) = findings.first() else { return BrowserVerdict::default() };
    let instead = |cause, summary: String, evidence: &str| {
        reworded(Finding { cause, summary, evidence: evidence.into(), ..first.clone() })
    };
    let if_busy = match first.cause {
        Cause::Unknown => Some(instead(
            device_cpu,
            "This device's CPU is the limit, not the network".into(),
            "The page was busy, or in the background, for most of the test, and no queue showed a full path.",
        )),
        Cause::SenderCpu | Cause::ReceiverCpu => None,
        // A receiver's estimate of the round trip includes the sender's pauses.
        _ => (direction == Direction::Up).then(|| instead(
            device_cpu,
            "This device's CPU may be the limit".into(),
            "The page was busy, or in the background, for most of the test. To the server, a sender that pauses looks like a queue on the path.",
        )),
    };
    let if_idle = (first.cause == Cause::Unknown).then(|| instead(
        Cause::Unknown,
        format!("The path gave {}, and this device kept up", format_rate(rate)),
        "The page had time to spare. No steady queue formed, so one test cannot tell a full link from loss or a small window.",
    ));
    BrowserVerdict { findings, if_busy, if_idle }
}
