//! Runs that belong to no study: a list of them all and, if they are few, each in full.

use super::{
    plot::RunGroup,
    section::{Block, Section, flags},
};
use crate::output::{
    self, Table, Unit,
    history::{format::local_time, show},
    summary::check_line,
};
use history::Setup;
use model::{Direction, Metric, Run, text::counted};

const MAX_LISTED_RUNS: usize = 100;
pub const MAX_RUNS_IN_FULL: usize = 4;

fn problems(run: &Run) -> Option<String> {
    let failed =
        run.checks.iter().filter(|check| !check.passed).map(|check| check_line(check, &run.plan));
    let first = run.error.clone().or(run.cut_short.then(|| "cut short".into()));
    first.into_iter().chain(failed).reduce(|all, next| format!("{all}; {next}"))
}

/// Newest first. With `plots`, they are drawn too.
pub fn list(oldest_first: &[Run], unit: Option<Unit>, plots: bool) -> Section {
    let rates =
        oldest_first.iter().flat_map(Run::flows).map(|(_, flow)| flow.total.bits_per_second);
    let rate_unit = Unit::choose(Metric::Rate, unit, rates);
    let listed = || oldest_first.iter().rev().take(MAX_LISTED_RUNS);
    let has_rates = listed().any(|run| run.flows().next().is_some());
    let mut table =
        Table::new(if has_rates { rate_unit.caption("Rate") } else { "Results".into() });
    table.text_column("id", listed().map(|run| Some(run.id.clone())));
    table.text_column("time", listed().map(|run| Some(local_time(run.time))));
    table.text_column("from", listed().map(Run::relay));
    table.text_column("target", listed().map(|run| Some(run.target.to_string())));
    table.text_column("settings", listed().map(|run| flags(&Setup::of(run))));
    for direction in Direction::ALL {
        let rate = |run: &Run| Some(rate_unit.number(Metric::Rate.of(run, direction)?));
        table.number_column(direction.name(), listed().map(rate));
    }
    for metric in Metric::ALL.into_iter().skip(1) {
        let both_ways = |run: &Run| {
            let each = Direction::ALL.into_iter().filter_map(|way| metric.of(run, way));
            each.map(|value| metric.format(value)).reduce(|up, down| format!("{up} / {down}"))
        };
        table.number_column(Unit::choose(metric, None, []).noun(), listed().map(both_ways));
    }
    table.text_column("label", listed().map(|run| run.label.clone()));
    let tags = |run: &Run| {
        run.tags.iter().map(|(name, value)| format!("{name}={value}")).reduce(|a, b| a + " " + &b)
    };
    table.text_column("tags", listed().map(tags));
    table.text_column("problem", listed().map(problems));
    let facts = match oldest_first.len() {
        all @ ..=MAX_LISTED_RUNS => counted(all as u64, "run"),
        all => format!("The newest {MAX_LISTED_RUNS} of {}", counted(all as u64, "run")),
    };
    let groups = listed().filter(|_| plots).flat_map(|run| {
        let name = run.label.as_ref().unwrap_or(&run.id);
        let is_measured =
            |way: &Direction| Metric::ALL.iter().any(|metric| metric.of(run, *way).is_some());
        Direction::ALL.into_iter().filter(is_measured).map(move |direction| {
            let what =
                if run.flow(direction).is_some() { direction.name() } else { "transactions" };
            RunGroup { name: format!("{name}, {what}"), direction, runs: vec![run] }
        })
    });
    let mut section =
        Section { title: "Runs".into(), facts, tables: vec![table], ..Section::default() };
    section.add_intervals(&groups.collect::<Vec<_>>(), unit);
    section
}

/// All that the terminal said of it.
pub fn in_full(run: &Run) -> Section {
    let label = run.label.as_ref().map(|label| format!(": {label}")).unwrap_or_default();
    let warnings = run.warnings.iter().map(|warning| format!("Warning: {}", warning.message));
    Section {
        title: format!("Run {}{label}", run.id),
        facts: format!("{} {}, at {}", run.target, show::settings(run), local_time(run.time)),
        text: Vec::from_iter(run.has_figures().then(|| Block::Preformatted(output::summary(run)))),
        notes: run.error.iter().map(|error| format!("Failed: {error}")).chain(warnings).collect(),
        ..Section::default()
    }
}
