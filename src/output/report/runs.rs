//! Runs that belong to no study: a list of them all and, if they are few, each in full.

use super::{
    plot::RunGroup,
    section::{Block, Section, flags},
};
use crate::output::{
    self, Table, Unit,
    history::{
        diff::signed_percent,
        format::{local_second, local_time},
        show,
    },
    summary::check_line,
};
use history::Setup;
use model::{Direction, Metric, Run, settings, text::counted};

const MAX_LISTED_RUNS: usize = 100;
const MAX_COMPARED_RUNS: usize = 20;
pub const MAX_RUNS_IN_FULL: usize = 4;

fn problems(run: &Run) -> Option<String> {
    let failed =
        run.checks.iter().filter(|check| !check.passed).map(|check| check_line(check, &run.plan));
    let first = run.error.clone().or(run.cut_short.then(|| "cut short".into()));
    first.into_iter().chain(failed).reduce(|all, next| format!("{all}; {next}"))
}

/// A name for each run that no other has: its label, what only it was run with, and its time.
pub fn names(runs: &[&Run]) -> Vec<String> {
    let settings = Vec::from_iter(runs.iter().map(|run| settings::of_plan(&run.plan)));
    let differing = |index: usize| {
        let own =
            settings[index].iter().filter(|one| !settings.iter().all(|other| other.contains(one)));
        let has_other_target = runs.iter().any(|other| other.target != runs[index].target);
        let target = has_other_target.then(|| runs[index].target.to_string());
        Vec::from_iter(
            target.into_iter().chain(Some(settings::flags(own)).filter(|flags| !flags.is_empty())),
        )
        .join(" ")
    };
    const DATE_BYTES: usize = "2026-01-01 ".len();
    let day = |run: &Run| local_second(run.time)[..DATE_BYTES].to_owned();
    let is_one_day = runs.iter().all(|run| day(run) == day(runs[0]));
    let parts: [&dyn Fn(usize) -> String; 4] = [
        &|index| runs[index].label.clone().unwrap_or_default(),
        &differing,
        &|index| local_second(runs[index].time).split_off(if is_one_day { DATE_BYTES } else { 0 }),
        &|index| runs[index].id.clone(),
    ];
    let mut names = vec![String::new(); runs.len()];
    for part in parts {
        let earlier = names.clone();
        let is_unclear = |name: &String| {
            name.is_empty() || earlier.iter().filter(|other| *other == name).count() > 1
        };
        for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| is_unclear(name)) {
            *name = format!("{name} {}", part(index)).trim().into();
        }
    }
    names
}

/// Each of a few runs against the oldest, by what that was run for.
fn differences(oldest_first: &[&Run], names: &[String]) -> Vec<String> {
    let [first, later @ ..] = oldest_first else { return Vec::new() };
    let metric = Metric::main(&first.plan);
    let against = |(run, name): (&&Run, &String)| {
        let each = Direction::ALL.into_iter().filter_map(|way| {
            let (then, now) =
                (metric.of(first, way).filter(|then| *then > 0.0)?, metric.of(run, way)?);
            let (change, [then, now]) = (
                signed_percent(100.0 * (now / then - 1.0)),
                [then, now].map(|it| metric.format(it)),
            );
            Some(format!("{} {} {now} against {then} ({change})", metric.name(), way.name()))
        });
        Some(format!(
            "{name}, beside {}: {}.",
            names[0],
            each.reduce(|up, down| format!("{up}, {down}"))?
        ))
    };
    later.iter().zip(&names[1..]).filter_map(against).collect()
}

/// Each direction of each run as a line.
pub fn groups<'a>(runs: &[&'a Run], names: &[String]) -> Vec<RunGroup<'a>> {
    let of_run = |(run, name): (&&'a Run, &String)| {
        let is_measured =
            |way: &Direction| Metric::ALL.iter().any(|metric| metric.of(run, *way).is_some());
        Vec::from_iter(Direction::ALL.into_iter().filter(is_measured).map(|direction| {
            let what =
                if run.flow(direction).is_some() { direction.name() } else { "transactions" };
            let name = if name.is_empty() { what.into() } else { format!("{name}, {what}") };
            RunGroup { name, direction, runs: vec![*run] }
        }))
    };
    runs.iter().zip(names).flat_map(of_run).collect()
}

/// Newest first. With `plots`, they are drawn too.
pub fn list(oldest_first: &[Run], plots: bool) -> Section {
    let rates =
        oldest_first.iter().flat_map(Run::flows).map(|(_, flow)| flow.total.bits_per_second);
    let rate_unit = Unit::choose(Metric::Rate, rates);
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
        table.number_column(Unit::choose(metric, []).noun(), listed().map(both_ways));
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
    let drawn = Vec::from_iter(listed().filter(|_| plots).rev());
    let (names, is_few) = (names(&drawn), oldest_first.len() <= MAX_COMPARED_RUNS);
    let notes = if is_few { differences(&drawn, &names) } else { Vec::new() };
    let mut section =
        Section { title: "Runs".into(), facts, notes, tables: vec![table], ..Section::default() };
    let mut groups = groups(&drawn, &names);
    // Not all fit, and the newest matter most.
    groups.reverse();
    section.add_intervals(&groups);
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
