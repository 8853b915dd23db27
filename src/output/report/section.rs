//! What a report says, whatever its format: a section for each study, table of conditions
//! or path.

use super::plot::{self, Figure, RunGroup};
use crate::output::{
    Table, Unit,
    history::format::{self as history_format, local_time},
    study::{self, Grid, difference_text},
};
use analysis::stats::summarize;
use history::{NetworkPath, Setup};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use model::{
    Direction, Metric, Run,
    series::{Series, Summary},
    text::counted,
};
use std::collections::BTreeMap;

const MAX_PATHS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Plot {
    /// Rate, round trip and loss over time; a watch's timeline
    Time,
    /// The distribution of the round trip
    Latency,
    /// Two runs or two labels as bars, with the differences in words
    BeforeAfter,
    /// Every run of a repeat as a dot
    Spread,
    /// The runs of a repeat in the order run
    Order,
    /// Means as bars
    Bars,
    /// A sweep's curves, with error bars
    Curve,
    /// A mesh, or a sweep of two settings, as coloured cells
    HeatMap,
    /// A path's history by day
    History,
}

/// A piece of running text.
pub enum Block {
    Heading(String),
    Paragraph(String),
    /// A line for the reader to type, or lines as a terminal shows them.
    Preformatted(String),
}

#[derive(Default)]
pub struct Section {
    pub title: String,
    pub facts: String,
    pub text: Vec<Block>,
    pub tables: Vec<Table>,
    pub notes: Vec<String>,
    pub figures: Vec<(Plot, Figure)>,
}

impl Section {
    pub(super) fn add(&mut self, kind: Plot, figures: impl IntoIterator<Item = Figure>) {
        self.figures.extend(figures.into_iter().map(|figure| (kind, figure)));
    }

    /// The plots of what went on within the runs.
    pub(super) fn add_intervals(&mut self, groups: &[RunGroup]) {
        self.add(Plot::Time, plot::over_time(groups));
        self.add(Plot::Latency, plot::distribution(groups));
    }
}

fn local(time: Timestamp) -> jiff::ZonedDateTime {
    time.to_zoned_datetime(TimeZone::system())
}

/// The runs of each result; of a large sweep, those of the chosen settings and of the worst.
fn runs_by_entry<'a>(grid: &Grid<'a>) -> Vec<RunGroup<'a>> {
    let merit = |one: &Summary| if grid.metric().higher_is_better() { one.mean } else { -one.mean };
    let slowest =
        grid.measured().min_by(|a, b| merit(a.1).total_cmp(&merit(b.1))).map(|(e, _)| e.index);
    let chosen = |cell| grid.series.choices.iter().any(|c| c.best == cell || c.cheapest == cell);
    let few = grid.entries.len() <= 4 || grid.series.choices.is_empty();
    let shown = grid.measured().filter(|(e, _)| few || chosen(e.index) || Some(e.index) == slowest);
    shown
        .flat_map(|(entry, _)| {
            let runs: Vec<_> = entry.cell.complete_runs().collect();
            // Transactions count as up, and their load may have gone down.
            let has_load = grid.is_of_transactions() && runs.iter().any(|run| run.down.is_some());
            let load = has_load.then(|| RunGroup {
                name: format!("{}, load down", grid.label(entry)),
                direction: Direction::Down,
                runs: runs.clone(),
            });
            [RunGroup { name: grid.label(entry), direction: entry.direction, runs }]
                .into_iter()
                .chain(load)
        })
        .collect()
}

pub fn study(series: &Series) -> Section {
    let grid = Grid::new(series);
    let unit = grid.unit();
    let mut section = Section {
        title: study::title(series),
        facts: format!(
            "Study {} of {}: {}",
            series.id,
            local_time(series.time),
            study::facts(series)
        ),
        tables: vec![study::summary_table(&grid, unit)],
        notes: study::findings(&grid, unit),
        ..Section::default()
    };
    section.notes.extend(series.cut_short.then(|| "The study is unfinished.".into()));
    section.notes.extend(study::warnings(series).iter().map(|w| format!("Warning: {w}")));
    section.add(Plot::Curve, plot::curves(&grid, unit));
    section.add(Plot::HeatMap, plot::heat_maps(&grid, unit));
    if section.figures.is_empty() {
        section.add(Plot::Bars, plot::bars(&grid, unit));
    }
    section.add(Plot::Spread, plot::spread(&grid, unit));
    section.add(Plot::Order, plot::in_order(&grid, unit));
    section.add_intervals(&runs_by_entry(&grid));
    section
}

/// A row for each combination of tags and direction, and columns for each target.
fn targets_side_by_side(grid: &Grid, unit: Unit) -> Option<Table> {
    let target = grid.dimensions.iter().position(|d| !d.is_setting && d.name == "target")?;
    let others = || (0..grid.dimensions.len()).filter(|d| *d != target);
    let mut rows: BTreeMap<Vec<usize>, BTreeMap<usize, &Summary>> = BTreeMap::new();
    for entry in &grid.entries {
        let row = rows.entry(others().map(|d| entry.place[d]).collect()).or_default();
        row.extend(entry.summary.map(|summary| (entry.place[target], summary)));
    }
    let mut table = Table::new(format!("{}: mean ± 95% interval", unit.caption(&grid.subject())));
    for (column, dimension) in others().map(|d| &grid.dimensions[d]).enumerate() {
        let values = rows.keys().map(|place| Some(dimension.values[place[column]].clone()));
        table.text_column(&dimension.name, values);
    }
    let names = &grid.dimensions[target].values;
    for (index, name) in names.iter().enumerate() {
        let summaries = || rows.values().map(|row| row.get(&index));
        table.number_column(name, summaries().map(|summary| Some(unit.mean_and_margin(summary?))));
        let differences = summaries().map(|summary| {
            let (percent, verdict) = difference_text(&summary?.difference?);
            Some(format!("{percent} ({verdict})"))
        });
        table.number_column(&format!("vs {}", names[0]), differences);
    }
    Some(table)
}

/// A warning for each cell whose runs were not all made alike.
fn mixed_setup_warnings(grid: &Grid) -> impl Iterator<Item = String> {
    grid.entries.iter().filter_map(|entry| {
        let kind = |run| (NetworkPath::of(run, entry.direction), Setup::of(run));
        let mut kinds =
            entry.cell.figures(grid.metric(), entry.direction).map(|(run, _)| kind(run));
        let first = kinds.next()?;
        let other = kinds.find(|other| *other != first)?;
        let what =
            if other.0 == first.0 { "with different settings" } else { "over different paths" };
        Some(format!("{}: this mean pools runs made {what}; narrow the choice.", grid.label(entry)))
    })
}

/// `series` comes from `analysis::study::group`.
pub fn conditions(series: &Series) -> Section {
    let grid = Grid::new(series);
    let unit = grid.unit();
    let tags: Vec<_> = series.design.vary.iter().map(|vary| vary.name.as_str()).collect();
    let targets: Vec<_> = series.design.targets.iter().map(ToString::to_string).collect();
    let runs = counted(series.runs().count() as u64, "run");
    let tables = [targets_side_by_side(&grid, unit), Some(study::summary_table(&grid, unit))];
    let mut section = Section {
        title: format!("By {}", tags.join(" and ")),
        facts: format!("{runs} of {}", targets.join(", ")),
        tables: tables.into_iter().flatten().collect(),
        notes: mixed_setup_warnings(&grid).chain(study::findings(&grid, unit)).collect(),
        ..Section::default()
    };
    section.add(Plot::Bars, plot::bars(&grid, unit));
    section.add(Plot::HeatMap, plot::heat_maps(&grid, unit));
    section.add(Plot::Spread, plot::spread(&grid, unit));
    section
}

pub(super) fn flags(setup: &Setup) -> Option<String> {
    Some(history_format::flags(&setup.settings).trim_start().to_owned())
        .filter(|all| !all.is_empty())
}

/// A section for each path and setup that was measured on at least `min_days` days, the
/// most measured first.
pub fn paths<'a>(
    runs: impl Iterator<Item = &'a Run>,
    min_days: usize,
    metric: Option<Metric>,
) -> Vec<Section> {
    let mut pools: BTreeMap<_, (Metric, BTreeMap<Date, Vec<f64>>)> = BTreeMap::new();
    for run in runs.filter(|run| run.is_complete()) {
        let setup = Setup::of(run);
        let service = format!("{} on port {}", setup.scheme.name(), setup.port);
        let service = flags(&setup).into_iter().fold(service, |a, b| a + " " + &b);
        let metric = metric.unwrap_or(Metric::main(&run.plan));
        for direction in Direction::ALL {
            let Some(figure) = metric.of(run, direction) else { continue };
            let pool = pools.entry((NetworkPath::of(run, direction), service.clone()));
            let (_, days) = pool.or_insert((metric, BTreeMap::new()));
            days.entry(local(run.time).date()).or_default().push(figure);
        }
    }
    let mut pools: Vec<_> =
        pools.into_iter().filter(|(_, (_, days))| days.len() >= min_days).collect();
    pools.sort_by_key(|(_, (_, days))| {
        std::cmp::Reverse(days.values().map(Vec::len).sum::<usize>())
    });
    let section = |((path, service), (metric, days)): (_, (_, BTreeMap<Date, Vec<f64>>))| {
        let days = days.into_iter().filter_map(|(date, rates)| Some((date, summarize(&rates)?)));
        let days: Vec<_> = days.collect();
        let unit = Unit::choose(metric, days.iter().map(|(_, day)| day.median));
        path_by_day(&path, service, &days, unit)
    };
    let all = pools.len();
    let mut sections = Vec::from_iter(pools.into_iter().take(MAX_PATHS).map(section));
    if let Some(first) = sections.first_mut().filter(|_| all > MAX_PATHS) {
        first.notes.push(format!("Only the {MAX_PATHS} most measured of {all} paths and settings have a history here; narrow the choice."));
    }
    sections
}

fn path_by_day(
    path: &NetworkPath,
    service: String,
    days: &[(Date, Summary)],
    unit: Unit,
) -> Section {
    let mut table =
        Table::new(unit.caption(&format!("{} {}", unit.subject(), path.direction.name())));
    table.text_column("day", days.iter().map(|(date, _)| Some(date.to_string())));
    let has_repeats = days.iter().any(|(_, day)| day.n > 1);
    table.number_column("runs", days.iter().map(|(_, day)| has_repeats.then(|| day.n.to_string())));
    let headings: &[_] = if has_repeats { &["median", "min", "max"] } else { &["measured"] };
    for (column, heading) in headings.iter().enumerate() {
        let figure = |d: &Summary| unit.number_like([d.median, d.min, d.max][column], d.median);
        table.number_column(heading, days.iter().map(|(_, day)| Some(figure(day))));
    }
    let figure = plot::by_day(&format!("{path}, {service}"), days, unit);
    let title = format!("History of {path}");
    let mut section = Section { title, facts: service, tables: vec![table], ..Section::default() };
    section.add(Plot::History, figure);
    section
}
