//! Applies the first finding's commands in the lab, and measures whether its promise holds.

use crate::{confusion::Trial, support::rig::Rig};
use lab::bench::{Report, Table};
use model::{
    Direction, Role, Run,
    diagnosis::{Cause, Conclusion},
    units::{format_rate, format_time},
};

/// "About" this rate.
const KEPT_SHARE: f64 = 0.85;
/// What the finding promises that a queue will add at most.
const PROMISED_QUEUE_SECONDS: f64 = 0.03;

pub struct Gain {
    promised: String,
    measured: String,
    kept: bool,
}

pub fn check(rig: &Rig, conclusion: &Conclusion, seconds: u32) -> Option<Gain> {
    let finding = conclusion.findings.first().filter(|finding| !finding.commands.is_empty())?;
    let direction = finding.direction?;
    if finding.cause != Cause::Bufferbloat {
        finding.expected_bits_per_second?;
    }
    let mut test = format!("test {} --{}", rig.target, direction.name());
    for remedy in &finding.commands {
        if let Some(args) = remedy.command.strip_prefix("goodput ") {
            test = args.into();
            continue;
        }
        let hosts = [&rig.lab.client, &rig.lab.server];
        let host =
            remedy.at.map_or(rig.lab.router(), |role| hosts[usize::from(role == Role::Server)]);
        let exit = match direction {
            _ if remedy.at.is_some() => "eth0",
            Direction::Up => "to-server",
            Direction::Down => "to-client",
        };
        if remedy.command.contains("tcp_congestion_control") {
            // The lab sets congestion control on its routes, which would outrank the setting.
            let other = hosts[usize::from(remedy.at == Some(Role::Client))].ipv4();
            let route = host.run(format!("ip route show {other}")).success().stdout;
            host.run(format!("ip route replace {}", route.split("congctl").next()?)).success();
        }
        if remedy.at.is_none() {
            rig.lab.stop_timeline();
            // The lab's deep queue is a child of its shaper, and would outlive a replacement.
            host.run(format!("tc qdisc del dev {exit} root")).success();
        }
        lab::run(host.command("sh -c").arg(remedy.command.replace("IFACE", exit))).success();
    }
    let run: Run = rig.run(&format!("{test} --omit 2 --time {seconds} --json --no-save")).parse();
    let flow = run.flow(direction);
    Some(match finding.expected_bits_per_second {
        Some(promised) => {
            let rate = flow.map_or(0.0, |flow| flow.total.bits_per_second);
            let kept = rate >= KEPT_SHARE * promised;
            Gain { promised: format_rate(promised), measured: format_rate(rate), kept }
        }
        None => {
            let promised = conclusion.rtt_seconds? + PROMISED_QUEUE_SECONDS;
            let loaded = flow.and_then(|flow| Some(flow.latency?.loaded?.median_seconds));
            Gain {
                promised: format!("under {}", format_time(promised)),
                measured: loaded.map_or("nothing".into(), format_time),
                kept: loaded.is_some_and(|time| time < promised),
            }
        }
    })
}

pub fn print(trials: &[Trial], report: &mut Report) {
    let gains: Vec<_> = trials.iter().filter_map(|t| Some((t.case, t.gain.as_ref()?))).collect();
    if gains.is_empty() {
        return;
    }
    report.heading("Promised gains");
    let mut table = Table::new(["Scenario", "Promised", "After the command", "Verdict"]);
    for (case, Gain { promised, measured, kept }) in gains {
        let verdict = report.verdict(&format!("the gain in {}", case.name), *kept);
        table.row([case.name.clone(), promised.clone(), measured.clone(), verdict]);
    }
    report.print(table);
}
