//! What a study was and what it found, in sentences.

use super::{Entry, Grid, Unit, difference_text};
use model::{
    Check, CheckKind,
    series::{Choice, Series, Summary},
    text::{counted, printable},
    units::{format_percent, format_time},
};

/// Of each kind, so that a large sweep does not bury its result.
const MAX_NOTES: usize = 8;

fn listed<T: ToString>(items: impl Iterator<Item = T>, separator: &str) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn title(series: &Series) -> String {
    let targets = listed(series.design.targets.iter(), ", ");
    let varied = listed(series.design.vary.iter().map(|vary| &vary.name), " × ");
    match series.design.targets.len() {
        _ if !varied.is_empty() => format!("Sweep of {varied} on {targets}"),
        1 => format!("Repeated test of {targets}"),
        _ => format!("Comparison of {targets}"),
    }
}

/// The shared settings and the number of runs, as one line.
pub fn facts(series: &Series) -> String {
    let design = &series.design;
    let each = if series.cells.len() > 1 { " each" } else { "" };
    let runs = counted(design.repeat.into(), "run");
    let mut facts = vec![match design.until_percent {
        Some(percent) => format!("until ±{percent}%, at most {runs}{each}"),
        None => format!("{runs}{each}"),
    }];
    if design.warmup > 0 {
        facts.push(format!("after {}", counted(design.warmup.into(), "warm-up")));
    }
    if design.pause_seconds > 0.0 {
        facts.push(format!("{} apart", format_time(design.pause_seconds)));
    }
    // How to log in says nothing about the result, and a report is passed around.
    let shown = design.settings.iter().filter(|(name, _)| !runner::study::is_login_setting(name));
    let flags = shown.map(|(name, value)| format!("--{name} {value}").trim_end().to_owned());
    facts.extend(Some(listed(flags, " ")).filter(|flags| !flags.is_empty()));
    printable(&facts.join(", "), 1000)
}

/// The choices for which there was more than one cell to choose from.
pub fn choices_with_alternatives<'a>(grid: &Grid<'a>) -> impl Iterator<Item = &'a Choice> {
    grid.series.choices.iter().filter(|choice| {
        let candidate = |(entry, _): &(&Entry, _)| {
            entry.direction == choice.direction && entry.cell.target == choice.target
        };
        grid.measured().filter(candidate).nth(1).is_some()
    })
}

fn choice_notes(grid: &Grid, choice: &Choice, unit: Unit) -> Option<Vec<String>> {
    let find =
        |index| grid.measured().find(|(e, _)| e.index == index && e.direction == choice.direction);
    let ((best, top), (cheapest, other)) = (find(choice.best)?, find(choice.cheapest)?);
    let settings = grid.series.design.vary.len();
    let scope = match grid.label_along(best, settings..grid.dimensions.len()) {
        scope if scope.is_empty() => scope,
        scope => format!(" ({scope})"),
    };
    let name = |entry| grid.label_along(entry, 0..settings);
    let first = format!("Best{scope}: {} at {}.", name(best), unit.rate(top.mean));
    let has_cost = best.cell.varied.iter().any(|(n, v)| analysis::study::magnitude(n, v).is_some());
    let second = match analysis::study::difference(top, other) {
        Some(difference) if choice.cheapest != choice.best => format!(
            "Cheapest that cannot be told from it: {} at {} ({}).",
            name(cheapest),
            unit.rate(other.mean),
            difference_text(&difference).0
        ),
        _ if top.n < 2 => "Single runs do not show the noise; add --repeat 3 or more.".into(),
        _ if has_cost => "It is also the cheapest: no smaller setting does as well.".into(),
        _ => {
            let equals = grid.measured().filter(|(entry, summary)| {
                entry.index != best.index
                    && entry.place[settings..] == best.place[settings..]
                    && entry.direction == best.direction
                    && analysis::study::is_as_good(top, summary)
            });
            match listed(equals.take(MAX_NOTES).map(|(entry, _)| name(entry)), "; ") {
                equals if equals.is_empty() => "No other does as well.".into(),
                equals => format!("It cannot be told from {equals}."),
            }
        }
    };
    Some(vec![first, second])
}

fn outlier_note(entry: &Entry, summary: &Summary, unit: Unit) -> Option<String> {
    let numbered = entry.cell.runs.iter().zip(1..);
    let outliers = numbered.filter(|(run, _)| summary.outliers.contains(&run.id));
    let runs = outliers.take(MAX_NOTES).filter_map(|(run, number)| {
        let rate = run.flow(entry.direction)?.total.bits_per_second;
        Some(format!("run {number} at {}", unit.rate(rate)))
    });
    (!summary.outliers.is_empty()).then(|| {
        format!(
            "{} against a median of {}, kept in the figures: {}.",
            counted(summary.outliers.len() as u64, "outlier"),
            unit.rate(summary.median),
            listed(runs, ", ")
        )
    })
}

fn drift_note(summary: &Summary) -> Option<String> {
    let percent = summary.drift_percent?;
    Some(format!(
        "Drift: the rate {} by {} from the first run to the last, so the interval may mislead.",
        if percent < 0.0 { "fell" } else { "rose" },
        format_percent(percent.abs())
    ))
}

fn failure_note(entry: &Entry) -> Option<String> {
    let last = entry.cell.attempts().filter(|run| !run.is_complete()).last()?;
    Some(format!(
        "{} of {} failed, left out of the figures: {}",
        entry.cell.failed,
        counted(entry.cell.attempts().count() as u64, "run"),
        printable(last.error.as_deref().unwrap_or("cut short"), 300)
    ))
}

fn check_note(check: &Check, unit: Unit) -> String {
    let (flag, show): (_, &dyn Fn(f64) -> String) = match check.name {
        CheckKind::MinRate => ("--min-rate", &|rate| unit.rate(rate)),
        CheckKind::MaxLoss => ("--max-loss", &format_percent),
        CheckKind::MaxLatency => ("--max-latency", &format_time),
    };
    let median = check.measured.map_or("not measured".into(), show);
    format!("Check failed: {flag} is {}, and the median was {median}.", show(check.limit))
}

/// The best settings, then whatever should make a reader careful.
pub fn findings(grid: &Grid, unit: Unit) -> Vec<String> {
    let choices =
        choices_with_alternatives(grid).filter_map(|choice| choice_notes(grid, choice, unit));
    let mut notes: Vec<_> = choices.flatten().collect();
    let failed_checks = |entry: &Entry| {
        let failed =
            entry.cell.checks.iter().filter(|c| !c.passed && c.direction == entry.direction);
        failed.map(|check| check_note(check, unit)).reduce(|a, b| format!("{a} {b}"))
    };
    type Note<'a> = &'a dyn Fn(&Entry) -> Option<String>;
    let kinds: [Note; 4] = [
        &failed_checks,
        &failure_note,
        &|entry| outlier_note(entry, entry.summary?, unit),
        &|entry| drift_note(entry.summary?),
    ];
    for kind in kinds {
        let mut found = grid.entries.iter().filter_map(|entry| match grid.dimensions.len() {
            0 => kind(entry),
            _ => Some(format!("{}: {}", grid.label(entry), kind(entry)?)),
        });
        notes.extend(found.by_ref().take(MAX_NOTES));
        notes.extend(
            Some(found.count()).filter(|n| *n > 0).map(|n| format!("And {n} more like these.")),
        );
    }
    notes
}

/// The warnings of the series, then one for each kind that its runs gave, with how many did.
pub fn warnings(series: &Series) -> Vec<String> {
    let mut kinds: Vec<(&model::Warning, u64)> = Vec::new();
    for run in series.cells.iter().flat_map(|cell| cell.attempts()) {
        for (index, warning) in run.warnings.iter().enumerate() {
            let again = run.warnings[..index].iter().any(|earlier| earlier.code == warning.code);
            match kinds.iter_mut().find(|(known, _)| known.code == warning.code) {
                Some((_, runs)) => *runs += u64::from(!again),
                None => kinds.push((warning, 1)),
            }
        }
    }
    let of_runs = kinds.iter().map(|(first, runs)| match runs {
        1 => format!("in 1 run: {}", first.message),
        _ => format!("in {}, such as: {}", counted(*runs, "run"), first.message),
    });
    let all = series.warnings.iter().map(|warning| warning.message.clone()).chain(of_runs);
    all.map(|warning| printable(&warning, 1000)).collect()
}
