//! What the comparison prints: each failure as it is found, and then the scores.

use super::{Case, batch::Verdict, case::Protocol, options::Options, rules::Rule};
use crate::{
    Tunnel,
    bench::{Report, Table},
};
use model::Role;
use std::{
    fs,
    io::{self, Write},
    net::IpAddr,
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

pub(super) struct Summary {
    report: Report,
    keep: Option<PathBuf>,
    start: Instant,
    /// Each case's name, with goodput's verdict and that of the real programs.
    results: Vec<(String, Protocol, Verdict, Option<Verdict>)>,
    pub reruns: usize,
}

fn command_lines(case: &Case) -> [String; 2] {
    let scenario = case.scenario();
    let address: IpAddr = match (scenario.tunnel, scenario.ipv6) {
        (Some(Tunnel::Ssh), _) => [127, 0, 0, 1].into(),
        (_, true) => [0xfd77, scenario.routers.into(), 0, 0, 0, 0, 0, 2].into(),
        (_, false) => [10, 77, scenario.routers, 2].into(),
    };
    [Role::Client, Role::Server].map(|role| case.command_line(role, address))
}

pub(super) fn list(cases: &[(String, Case)]) {
    for (name, case) in cases {
        let ([client, server], path) = (command_lines(case), toml::Value::from(case.path.clone()));
        let mishap =
            case.mishap.map(|mishap| format!(" | {:?} at the {}", mishap.kind, mishap.end.name()));
        let ends = format!("{client} ({:?}) | {server} ({:?})", case.ends.client, case.ends.server);
        // A reader that has gone is no reason to panic.
        let _ = writeln!(io::stdout(), "{name}: {ends} | {path}{}", mishap.unwrap_or_default());
    }
}

/// A scenario file, with what went wrong and the commands as its comments.
pub(super) fn failure(name: &str, case: &Case, verdict: &Verdict) -> String {
    let disturbance =
        verdict.disturbance.iter().map(|reason| format!("{name}: not judged: {reason}"));
    let suspected = if verdict.disturbance.is_some() { "suspected: " } else { "" };
    let violations = verdict.findings.violations.iter();
    let violations =
        violations.map(|each| format!("{name}: {suspected}{}: {}", each.rule, each.detail));
    let comments = disturbance.chain(violations).chain(command_lines(case));
    comments.map(|line| format!("# {}\n", line.replace('\n', " "))).collect::<String>()
        + "\n"
        + &case.to_toml()
}

impl Summary {
    pub fn start(options: &Options) -> Self {
        let report = Report::start();
        let newest = ["iperf3", "iperf2", "nuttcp"].iter().zip(&options.programs.newest);
        let missing: Vec<_> =
            newest.filter(|(_, path)| path.is_none()).map(|(name, _)| *name).collect();
        if !missing.is_empty() {
            report.print(format!(
                "The installed program stands in for the newest {}.",
                missing.join(", ")
            ));
        }
        Self {
            report,
            keep: options.keep.clone(),
            start: Instant::now(),
            results: Vec::new(),
            reruns: 0,
        }
    }

    pub fn add(&mut self, name: &str, case: &Case, mut ours: Verdict, mut real: Option<Verdict>) {
        let transcript = std::mem::take(&mut ours.transcript);
        let real_transcript = real.as_mut().map(|real| std::mem::take(&mut real.transcript));
        if !ours.findings.violations.is_empty() || ours.disturbance.is_some() {
            let scenario = failure(name, case, &ours);
            self.report.print(format!("```toml\n{scenario}```"));
            if let Some(folder) = &self.keep {
                let stem = name.rsplit('/').next().unwrap_or(name).replace(' ', "-");
                let real_violations = real.as_ref().map(|real| &real.findings.violations);
                let log = format!(
                    "{transcript}\n\nThe real programs: {real_violations:?}\n{}\n",
                    real_transcript.unwrap_or_default()
                );
                let write =
                    |extension, text| fs::write(folder.join(&stem).with_extension(extension), text);
                let written = fs::create_dir_all(folder)
                    .and_then(|()| write("toml", scenario))
                    .and_then(|()| write("log", log));
                written.unwrap_or_else(|error| {
                    eprintln!("cannot write to {}: {error}", folder.display())
                });
            }
        }
        self.results.push((name.into(), case.ends.protocol, ours, real));
    }

    pub fn finish(mut self) -> ExitCode {
        let ours: Vec<_> = self.results.iter().map(|(_, _, ours, _)| ours).collect();
        let real = |protocol| -> Vec<_> {
            let results = self.results.iter().filter(|(_, of, ..)| *of == protocol);
            results.filter_map(|(.., real)| real.as_ref()).collect()
        };
        let columns =
            [ours.clone(), real(Protocol::Iperf3), real(Protocol::Iperf2), real(Protocol::Nuttcp)];
        let mut table = Table::new(["Cases", "goodput", "iperf3", "iperf2", "nuttcp"]);
        let mut row = |title: &str, for_real: bool, counts: &dyn Fn(&Verdict) -> bool| {
            let count = |(column, verdicts): (usize, &Vec<&Verdict>)| match column == 0 || for_real
            {
                true => verdicts.iter().filter(|verdict| counts(verdict)).count().to_string(),
                false => "-".into(),
            };
            table.row([title.into()].into_iter().chain(columns.iter().enumerate().map(count)));
        };
        let judged = |verdict: &Verdict| verdict.disturbance.is_none();
        row("Run", true, &|_| true);
        row("Not judged", true, &|verdict| !judged(verdict));
        row("With no violation", true, &|verdict| {
            judged(verdict) && verdict.findings.violations.is_empty()
        });
        for rule in Rule::ALL {
            let breaks = |verdict: &Verdict| {
                verdict.findings.violations.iter().any(|each| each.rule == rule)
            };
            let for_real = !matches!(rule, Rule::Loss | Rule::IdleServer);
            row(&format!("Against {rule}"), for_real, &|verdict| {
                judged(verdict) && breaks(verdict)
            });
        }
        self.report.print(table);

        let judged_findings = || ours.iter().filter(|ours| judged(ours)).map(|ours| &ours.findings);
        let mut widths: Vec<_> =
            judged_findings().flat_map(|findings| &findings.truth_widths).collect();
        widths.sort_by(|a, b| a.total_cmp(b));
        if let Some(last) = widths.len().checked_sub(1) {
            let [median, high] = [last / 2, last * 9 / 10].map(|place| 100.0 * widths[place]);
            let excused: usize = judged_findings().map(|findings| findings.excused_rates).sum();
            self.report.print(format!(
                "{} of goodput's rates were compared, and {excused} say why they cannot be. The truth \
                 spans {median:.1}% at the median and {high:.1}% at the 90th percentile.",
                widths.len()
            ));
        }
        let seconds = self.start.elapsed().as_secs();
        self.report.print(format!(
            "It took {seconds} s. {} disturbed cases were run again alone.",
            self.reruns
        ));
        let names = |counts: &dyn Fn(&Verdict) -> bool| -> Vec<_> {
            self.results
                .iter()
                .filter(|(_, _, ours, _)| counts(ours))
                .map(|(name, ..)| name.as_str())
                .collect()
        };
        let violated = names(&|ours| judged(ours) && !ours.findings.violations.is_empty());
        for (target, missed) in
            [("no violation", violated), ("every case judged", names(&|ours| !judged(ours)))]
        {
            self.report.verdict(&format!("{target} ({})", missed.join(", ")), missed.is_empty());
        }
        self.report.finish()
    }
}
