//! The rules on runs that were recorded in the lab.

use crate::{
    case,
    support::{self, recording},
};
use analysis::diagnosis::{browser, conclude};
use model::{
    Role,
    diagnosis::{Cause, Conclusion, Purpose, Verdict},
};
use std::collections::BTreeSet;

fn concluded(name: &str) -> Conclusion {
    conclude(&recording::load(&case(name)).expect("a recording"))
}

#[test]
fn the_first_finding_is_the_planted_fault_and_a_healthy_path_has_none() {
    let mut wrong = Vec::new();
    for case in support::case::all() {
        let conclusion = concluded(&case.name);
        if !case.is_met_by(&conclusion) {
            wrong.push(format!("{}: {:#?}", case.name, conclusion.findings));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_scenarios_cover_every_cause_that_a_lab_can_plant() {
    let cases = support::case::all();
    let planted: BTreeSet<_> =
        cases.iter().flat_map(|case| [case.expect.clone(), case.notes.clone()].concat()).collect();
    // All but local-link, wifi, host-setting and unknown.
    assert_eq!(planted.len(), 23, "{planted:?}");
    let healthy = cases.iter().filter(|case| case.is_healthy()).count();
    assert!(healthy >= 8 && cases.len() - healthy >= 40);
}

#[test]
fn every_fault_has_figures_a_gain_and_advice_that_holds_its_commands() {
    for case in support::case::all() {
        for finding in concluded(&case.name).findings {
            assert!(finding.evidence.contains(|c: char| c.is_ascii_digit()), "{finding:?}");
            assert!(finding.gain.is_some() || !finding.is_fault(), "{finding:?}");
            assert!(!finding.advice.is_empty(), "{finding:?}");
            assert!(finding.commands.iter().all(|c| finding.advice.contains(&c.command)));
        }
    }
}

#[test]
fn a_small_window_is_explained_by_the_bandwidth_delay_product() {
    let finding = concluded("window-receive-up-100M-50ms-cubic").findings.remove(0);
    let needed = finding.evidence.split("needs ").nth(1).unwrap().split(' ').next().unwrap();
    lab::assert_near(needed.replace(',', "").parse().unwrap(), 625_000.0, 0.03);
    let remedy = &finding.commands[0];
    let limit = remedy.command.strip_prefix("sysctl -w net.ipv4.tcp_rmem='4096 131072 ").unwrap();
    assert!(limit.trim_end_matches('\'').parse::<u64>().unwrap() >= 2 * 625_000);
    assert_eq!(remedy.at, Some(Role::Server));
}

#[test]
fn a_shared_path_is_called_shared_and_not_faulty() {
    assert_eq!(concluded("shared-udp-up-50M-10ms-cubic").verdict, Verdict::Shared);
}

#[test]
fn another_tools_server_leaves_a_list_of_what_was_not_checked() {
    let gaps = concluded("healthy-iperf3-both-40M-10ms-cubic").not_checked.join("\n");
    assert!(gaps.contains("Queueing delay") && gaps.contains("server's own link"), "{gaps}");
}

#[test]
fn a_healthy_path_shows_no_fault_wherever_its_diagnosis_is_stopped() {
    for case in support::case::all() {
        let experiments = recording::load(&case).expect("a recording");
        for count in 0..experiments.len() {
            let conclusion = conclude(&experiments[..count]);
            assert!(!case.is_false_alarm(&conclusion), "{} {count}: {conclusion:#?}", case.name);
        }
    }
}

#[test]
fn one_tcp_run_alone_gives_what_it_can_and_no_guess() {
    for (name, cause) in [
        ("window-receive-up-100M-50ms-cubic", Cause::ReceiveWindow),
        ("window-send-up-100M-40ms-bbr", Cause::SendBuffer),
        ("queue-up-10M-10ms-cubic", Cause::Bufferbloat),
        ("healthy-up-100M-50ms-cubic", Cause::LinkRate),
        ("loss-up-100M-30ms-cubic", Cause::Unknown),
    ] {
        let experiments = recording::load(&case(name)).unwrap();
        // One stream takes longer than these tests to fill a deep queue.
        let deep = cause == Cause::Bufferbloat;
        let purpose = if deep { Purpose::SeveralStreams } else { Purpose::OneStream };
        let one = experiments.iter().find(|e| e.purpose == purpose).unwrap();
        assert_eq!(browser::verdict(&one.run).findings[0].cause, cause, "{name}");
    }
}

#[test]
fn a_recording_reads_back_as_it_was_written() {
    let case = case("healthy-asymmetric");
    let written = std::fs::read_to_string(recording::path(&case)).unwrap();
    assert_eq!(recording::text(&recording::parse(&written)), written);
}

#[test]
fn a_healthy_path_is_one_finding_for_both_directions() {
    let findings = concluded("healthy-asymmetric").findings;
    let [only] = &findings[..] else { panic!("{findings:#?}") };
    assert!(only.direction.is_none() && only.summary.contains("up and"), "{only:#?}");
}

#[test]
fn an_untidy_path_is_never_healthy_once_its_evidence_is_in() {
    for name in ["varying-up-20ms-cubic", "allowance-up-20ms-cubic"] {
        let experiments = recording::load(&case(&format!("untidy-{name}"))).unwrap();
        let decider = experiments.iter().position(|e| e.purpose == Purpose::Sustained).unwrap();
        let conclusion = conclude(&experiments[..decider]);
        assert_ne!(conclusion.verdict, Verdict::Healthy, "{name}: {conclusion:#?}");
    }
}

#[test]
fn the_figures_of_an_untidy_path_are_the_planted_ones() {
    let numbers = |name: &str| {
        let finding = concluded(&format!("untidy-{name}")).findings.remove(0);
        let words = format!("{} {}", finding.summary, finding.evidence);
        Vec::from_iter(words.split([' ', '%']).filter_map(|word| word.parse::<f64>().ok()))
    };
    for (name, expected) in [
        ("varying-up-20ms-cubic", &[9.7, 58.3][..]),
        ("allowance-up-20ms-cubic", &[9.7, 96.0, 18.5]),
        ("outages-up-50M-20ms-bbr", &[150.0]),
        ("udp-loss-up-50M-20ms-cubic", &[3.0]),
    ] {
        numbers(name)
            .into_iter()
            .zip(expected)
            .for_each(|(said, planted)| lab::assert_near(said, *planted, 0.1));
    }
}

/// The dashboard shows the report's own sections.
#[cfg(feature = "history")]
#[test]
fn a_report_gives_the_terminals_verdict_for_each_cause() {
    let (goodput, mut seen) = (lab::goodput!(), BTreeSet::new());
    for case in support::case::all().iter().filter(|case| seen.insert(case.expect.clone())) {
        let experiments = recording::load(case).unwrap();
        let first = &experiments[0].run;
        let id = format!("{:08}", goodput.run("history export").stdout.lines().count());
        let mut found =
            model::diagnosis::Diagnosis::new(id.clone(), first.time, "a".into(), &first.request());
        (found.conclusion, found.experiments) = (conclude(&experiments), experiments);
        let file = goodput.folder().join("diagnosis.json");
        std::fs::write(&file, serde_json::to_string(&found).unwrap()).unwrap();
        goodput.run(format!("history import {}", file.display())).success();
        let terminal = goodput.run(format!("history show {id}")).success().stdout;
        let sentence = found.conclusion.sentence().to_string();
        let verdict = terminal.lines().find(|line| line.starts_with(&sentence)).unwrap();
        let page = goodput.run(format!("report {id} --format html")).success().stdout;
        assert!(
            page.replace("&#39;", "'").contains(&format!("<p>{verdict}</p>")),
            "{}: {verdict}",
            case.name
        );
    }
}
