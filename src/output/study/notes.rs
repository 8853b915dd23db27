//! What a study was and what it found, in sentences.

use super::{Entry, Grid, Unit, difference_text};
use model::{
    Check, Metric,
    series::{Choice, Series, Summary},
    text::{counted, printable},
    units::format_time,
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
    let mut notes = vec![format!("Best{scope}: {} at {}.", name(best), unit.text(top.mean))];
    let from_best = |summary| analysis::study::difference(top, summary);
    if let Some(difference) = from_best(other).filter(|_| choice.cheapest != choice.best) {
        let standing = match difference.beyond_noise {
            Some(false) => "that cannot be told from it",
            _ => "within 1% of it",
        };
        let (rate, percent) = (unit.text(other.mean), difference_text(&difference).0);
        notes.push(format!("Cheapest {standing}: {} at {rate} ({percent}).", name(cheapest)));
    }
    if top.mean == 0.0 && choice.cheapest != choice.best {
        notes.push(format!("Cheapest with none either: {}.", name(cheapest)));
    }
    let passed = |entry: &Entry| {
        entry.cell.checks.iter().all(|check| check.passed || check.direction != best.direction)
    };
    let rivals: Vec<_> = (grid.measured())
        .filter(|(entry, _)| entry.place[settings..] == best.place[settings..])
        .filter(|(entry, _)| entry.direction == best.direction && entry.index != best.index)
        .filter(|(entry, _)| passed(entry))
        .collect();
    let undecided: Vec<_> = (rivals.iter())
        .filter(|(_, summary)| analysis::study::is_beyond_noise(top, summary) != Some(true))
        .filter(|(entry, _)| entry.index != choice.cheapest)
        .map(|(entry, _)| name(entry))
        .collect();
    if rivals.is_empty() {
        notes.push("No other setting passed the checks.".into());
    } else if top.n < 2 || rivals.iter().any(|(_, summary)| summary.n < 2) {
        notes.push("Single runs do not show the noise; add --repeat 3 or more.".into());
    } else if !undecided.is_empty() {
        let more = undecided.get(MAX_NOTES..).filter(|more| !more.is_empty());
        let more = more.map(|more| format!("and {} more", more.len()));
        let names = listed(undecided.iter().take(MAX_NOTES).chain(&more), "; ");
        notes.push(format!("These runs cannot tell the best from {names}."));
    } else if choice.cheapest == choice.best {
        let checked = if best.cell.checks.is_empty() { "" } else { " that passed the checks" };
        let worse = if unit.metric.higher_is_better() { "slower" } else { "worse" };
        notes.push(format!("Every other setting measured{checked} was {worse}, beyond noise."));
    }
    Some(notes)
}

fn outlier_note(entry: &Entry, summary: &Summary, unit: Unit) -> Option<String> {
    let numbered = entry.cell.runs.iter().zip(1..);
    let outliers = numbered.filter(|(run, _)| summary.outliers.contains(&run.id));
    let runs = outliers.take(MAX_NOTES).filter_map(|(run, number)| {
        Some(format!("run {number} at {}", unit.text(unit.metric.of(run, entry.direction)?)))
    });
    (!summary.outliers.is_empty()).then(|| {
        format!(
            "{} against a median of {}, kept in the figures: {}.",
            counted(summary.outliers.len() as u64, "outlier"),
            unit.text(summary.median),
            listed(runs, ", ")
        )
    })
}

/// Gives measured rates, since the fitted line may run below zero.
fn drift_note(entry: &Entry, unit: Unit) -> Option<String> {
    let way = if entry.summary?.drift_percent? < 0.0 { "fell" } else { "rose" };
    let rates: Vec<_> =
        entry.cell.figures(unit.metric, entry.direction).map(|(_, rate)| rate).collect();
    let half = rates.len() / 2;
    let mean = |rates| analysis::stats::mean(rates).map(|mean| unit.text(mean));
    Some(format!(
        "Drift: the {} {way} from a mean of {} in the first {half} runs to {} in the last \
         {half}, so the interval may mislead.",
        unit.noun(),
        mean(&rates[..half])?,
        mean(&rates[rates.len() - half..])?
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

fn check_note(check: &Check, runs: usize, unit: Unit) -> String {
    let (flag, metric) = (check.name.flag(), check.name.metric());
    let in_unit = [metric, unit.metric] == [Metric::Rate; 2];
    let show = |value| if in_unit { unit.text(value) } else { metric.format(value) };
    let median = check.measured.map_or("not measured".into(), show);
    let which = if runs > 1 { "the median" } else { "the run" };
    format!("Check FAILED: {flag} {}, {which} was {median}.", show(check.limit))
}

/// The best settings, then whatever should make a reader careful.
pub fn findings(grid: &Grid, unit: Unit) -> Vec<String> {
    let choices =
        choices_with_alternatives(grid).filter_map(|choice| choice_notes(grid, choice, unit));
    let mut notes: Vec<_> = choices.flatten().collect();
    let estimated = Vec::from_iter(
        grid.measured().map(|(e, _)| e).filter(|e| e.cell.has_estimated_latency(e.direction)),
    );
    match estimated.len() {
        0 => {}
        all if all == grid.measured().count() => notes.push("The round trips are TCP's estimate.".into()),
        _ => notes.push(format!(
            "The round trip is TCP's estimate for {}, and is not compared with those that goodput timed.",
            listed(estimated.iter().take(MAX_NOTES).map(|entry| grid.label(entry)), "; ")
        )),
    }
    let failed_checks = |entry: &Entry| {
        // A load's direction may have no row of its own.
        let has_row =
            |way| grid.entries.iter().any(|e| e.index == entry.index && e.direction == way);
        let failed = entry.cell.checks.iter().filter(|check| !check.passed);
        let failed =
            failed.filter(|check| check.direction == entry.direction || !has_row(check.direction));
        failed
            .map(|check| check_note(check, entry.cell.complete_runs().count(), unit))
            .reduce(|a, b| format!("{a} {b}"))
    };
    type Note<'a> = &'a dyn Fn(&Entry) -> Option<String>;
    let kinds: [Note; 4] = [
        &failed_checks,
        &failure_note,
        &|entry| outlier_note(entry, entry.summary?, unit),
        &|entry| drift_note(entry, unit),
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

#[cfg(test)]
mod tests {
    use super::*;
    use model::{
        Flow, Request, Role, Run,
        series::{Cell, Design, Vary},
    };

    /// The findings of a sweep of the window, with each window's rates in Mbit/s.
    fn said_of(windows: &[(&str, &[f64])]) -> String {
        let request = Request::default();
        let run = |megabits: &f64| {
            let time = jiff::Timestamp::UNIX_EPOCH;
            let mut run = Run::new(session::new_id(), time, Role::Client, String::new(), &request);
            run.up.insert(Flow::default()).total.bits_per_second = megabits * 1e6;
            run
        };
        let cell = |(window, rates): &(&str, &[f64])| Cell {
            runs: rates.iter().map(run).collect(),
            ..Cell::new(request.target.clone(), [("window".into(), window.to_string())].into())
        };
        let values = windows.iter().map(|(window, _)| window.to_string()).collect();
        let vary = vec![Vary { name: "window".into(), values }];
        let design = Design { targets: vec![request.target.clone()], vary, ..Design::default() };
        let mut series =
            Series { design, cells: windows.iter().map(cell).collect(), ..Series::default() };
        analysis::study::analyse(&mut series);
        findings(&Grid::new(&series), "Mbit/s".parse().unwrap()).join("\n")
    }

    #[test]
    fn case_56_a_sweep_claims_only_the_differences_that_its_runs_show() {
        let (steady, close) = (&[99.9, 100.0, 100.1][..], &[99.4, 99.5, 99.6][..]);
        let cases: [(&[f64], &[f64], &str); 6] = [
            (
                &[19.0, 38.0, 57.0],
                &[26.0, 60.0, 94.0],
                "These runs cannot tell the best from window=8K.",
            ),
            (&[49.0, 50.0, 51.0], steady, "Every other setting measured was slower, beyond noise."),
            (&[50.0], steady, "Single runs do not show the noise; add --repeat 3 or more."),
            (&[99.5], &[100.0], "Single runs do not show the noise; add --repeat 3 or more."),
            (close, steady, "Cheapest within 1% of it: window=8K at 99.50 Mbit/s (-0.50%)."),
            (
                &[90.0, 95.0, 100.0],
                steady,
                "cannot be told from it: window=8K at 95.00 Mbit/s (-5.00%).",
            ),
        ];
        for (small, large, ending) in cases {
            let said = said_of(&[("8K", small), ("1M", large)]);
            assert!(said.starts_with("Best: window=1M") && said.ends_with(ending), "{said}");
        }
    }

    #[test]
    fn case_56_a_steep_drift_is_given_in_measured_rates() {
        let said = said_of(&[("1M", &[100.0, 80.0, 60.0, 35.0, 20.0, 5.0])]);
        let fall =
            "fell from a mean of 80.00 Mbit/s in the first 3 runs to 20.00 Mbit/s in the last 3";
        assert!(said.contains(fall) && !said.contains('%'), "{said}");
    }
}
