//! Two runs, or the runs of two labels, with their differences in words.

use super::{
    plot::{self, Pair, RunGroup},
    section::{Plot, Section},
};
use crate::output::study::difference_text;
use analysis::{stats::summarize, study};
use history::Setup;
use model::{
    CheckKind, Direction, Metric, Run,
    series::Summary,
    text::{counted, printable},
};

/// A change smaller than this is put as none, unless repeats show it.
const SAME_PERCENT: f64 = 1.0;

/// The earlier and the later runs, each under its name.
pub type Sides<'a> = [(String, Vec<&'a Run>); 2];

/// The complete runs by their value of `tag`, if it has two. Any two runs are a pair too.
pub fn sides<'a>(all: impl Iterator<Item = &'a Run>, tag: &str) -> Option<Sides<'a>> {
    let mut runs: Vec<_> = all.filter(|run| run.is_complete()).collect();
    runs.sort_by_key(|run| run.time);
    let mut sides: Vec<(String, Vec<&Run>)> = Vec::new();
    for run in runs.iter().filter(|run| study::tag_value(run, tag) != study::MISSING) {
        let name = printable(study::tag_value(run, tag), 60);
        match sides.iter_mut().find(|(known, _)| *known == name) {
            Some((_, runs)) => runs.push(run),
            None => sides.push((name, vec![run])),
        }
    }
    let is_one_target =
        sides.iter().flat_map(|side| &side.1).all(|run| run.target == sides[0].1[0].target);
    match (Sides::try_from(sides), &runs[..]) {
        (Ok(sides), _) if is_one_target || runs.len() == 2 => Some(sides),
        (_, [first, second]) => {
            let names = super::runs::names(&runs).into_iter();
            Vec::from_iter(names.zip([vec![*first], vec![*second]])).try_into().ok()
        }
        _ => None,
    }
}

type Pick = Box<dyn Fn(&Run) -> Option<f64>>;

/// Each figure that may be compared: its name, its metric, and where a run has it.
fn figures(has_transactions: bool, directions: &[Direction]) -> Vec<(String, Metric, Pick)> {
    let mut figures: Vec<(String, Metric, Pick)> = Vec::new();
    for &direction in directions {
        let way = format!("{}load", direction.name());
        let under_load = match (has_transactions, directions.len()) {
            (true, _) => String::new(),
            (_, 1) => " under load".into(),
            _ => format!(" during the {way}"),
        };
        let of = |metric: Metric| -> Pick { Box::new(move |run| metric.of(run, direction)) };
        let checked =
            |kind: CheckKind| -> Pick { Box::new(move |run| kind.figure(run, direction)) };
        // A schedule sets their rate.
        let unscheduled = move |run: &Run| {
            Metric::Transactions.of(run, direction).filter(|_| run.plan.per_second.is_none())
        };
        if !has_transactions || direction == Direction::Up {
            figures.extend([
                (format!("The round trip{under_load}"), Metric::Latency, of(Metric::Latency)),
                (
                    format!("The 99th percentile{under_load}"),
                    Metric::Latency,
                    checked(CheckKind::MaxLatency),
                ),
                ("Transactions".into(), Metric::Transactions, Box::new(unscheduled)),
            ]);
        }
        let loss = if has_transactions { "Loss".into() } else { format!("The {way}'s loss") };
        figures.extend([
            (format!("The {way} rate"), Metric::Rate, of(Metric::Rate)),
            (loss, Metric::Loss, of(Metric::Loss)),
            (format!("The {way}'s highest jitter"), Metric::Latency, checked(CheckKind::MaxJitter)),
            (format!("The {way}'s retransmits"), Metric::Retransmits, of(Metric::Retransmits)),
        ]);
    }
    let before =
        |run: &Run| Some(run.flows().find_map(|(_, flow)| flow.latency?.before())?.median_seconds);
    figures.push(("The round trip before the test".into(), Metric::Latency, Box::new(before)));
    figures
}

fn words(name: &str, [before, after]: [&Summary; 2], [from, to]: [&String; 2]) -> String {
    let (difference, real) =
        (study::difference(before, after), study::is_beyond_noise(before, after));
    let is_small = difference.is_some_and(|difference| difference.percent.abs() < SAME_PERCENT);
    let verb = if after.mean > before.mean { "rose" } else { "fell" };
    let percent = difference.map(|difference| format!(" ({})", difference_text(&difference).0));
    match real {
        _ if from == to => format!("{name} stayed at {to}."),
        Some(false) => format!("{name} went from {from} to {to}, which is within the noise."),
        None if is_small => format!("{name} hardly changed: {from}, then {to}."),
        _ => format!("{name} {verb} from {from} to {to}{}.", percent.unwrap_or_default()),
    }
}

fn cautions(sides: &Sides) -> impl Iterator<Item = String> {
    let runs = || sides.iter().flat_map(|(_, runs)| runs);
    let first = sides[0].1[0];
    let is_estimate =
        |run: &&Run| Direction::ALL.into_iter().any(|way| run.has_estimated_latency(way));
    let all = [
        (runs().any(|run| run.target != first.target), "The runs have different targets."),
        (
            runs().any(|run| Setup::of(run).settings != Setup::of(first).settings),
            "The runs were made with different settings.",
        ),
        (runs().any(is_estimate), "Some or all round trips are TCP's estimate."),
        (
            sides.iter().any(|(_, runs)| runs.len() < 2),
            "A single run does not show the noise, so a small change may be chance.",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words.to_owned())
}

/// Nothing unless both sides measured something alike. What `metric` is about comes first.
pub fn section(sides: &Sides, metric: Option<Metric>) -> Option<Section> {
    let has = |runs: &[&Run], way| {
        runs.iter().any(|run| Metric::ALL.iter().any(|one| one.of(run, way).is_some()))
    };
    let directions = Vec::from_iter(
        Direction::ALL.into_iter().filter(|way| sides.iter().all(|side| has(&side.1, *way))),
    );
    let has_transactions = sides[0].1[0].plan.has_transactions();
    let is_alike = sides
        .iter()
        .flat_map(|side| &side.1)
        .all(|run| run.plan.has_transactions() == has_transactions);
    let mut figures = figures(has_transactions, &directions);
    figures.sort_by_key(|(_, own, _)| Some(*own) != metric);
    let pair = |(name, metric, pick): (String, Metric, Pick)| {
        let [before, after] = sides
            .each_ref()
            .map(|(_, runs)| summarize(&Vec::from_iter(runs.iter().filter_map(|run| pick(run)))));
        let (before, after) = (before?, after?);
        let values = [before.mean, after.mean].map(|value| (value, metric.format(value)));
        Some(Pair { words: words(&name, [&before, &after], [&values[0].1, &values[1].1]), values })
    };
    let pairs: Vec<_> = figures.into_iter().filter_map(pair).collect();
    if directions.is_empty() || !is_alike {
        return None;
    }
    let names = sides.each_ref().map(|(name, _)| name.clone());
    let [from, to] = sides
        .each_ref()
        .map(|(name, runs)| format!("{name} ({})", counted(runs.len() as u64, "run")));
    let mut section = Section {
        title: "Before and after".into(),
        facts: format!("From {from} to {to}, on {}", sides[0].1[0].target),
        notes: pairs.iter().map(|pair| pair.words.clone()).chain(cautions(sides)).collect(),
        ..Section::default()
    };
    section.add(Plot::BeforeAfter, [plot::before_and_after(&names, &section.facts, &pairs)]);
    let groups = directions.iter().flat_map(|&direction| {
        let way =
            if directions.len() > 1 { format!(", {}", direction.name()) } else { String::new() };
        sides.iter().map(move |(name, runs)| RunGroup {
            name: format!("{name}{way}"),
            direction,
            runs: runs.clone(),
        })
    });
    section.add_intervals(&groups.collect::<Vec<_>>());
    Some(section)
}
