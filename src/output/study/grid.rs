//! A series as results placed along dimensions: the varied settings, target and direction.

use model::{
    Direction, Metric, Target,
    series::{Cell, Series, Summary},
    text::printable,
};

pub struct Dimension {
    pub name: String,
    pub values: Vec<String>,
    /// Whether the values need the name beside them: "window=8K", but "ftp" and "up".
    pub is_setting: bool,
}

impl Dimension {
    /// The values as numbers, if this is a setting that takes amounts.
    #[cfg(feature = "history")]
    pub fn amounts(&self) -> Option<Vec<f64>> {
        self.values.iter().map(|value| analysis::study::magnitude(&self.name, value)).collect()
    }

    /// The name with its unit, for an axis.
    #[cfg(feature = "history")]
    pub fn title(&self) -> String {
        let unit = match self.amounts().and(runner::study::vary::value_kind(&self.name)) {
            Some("SIZE") if self.name == "bytes" => return "transfer size (bytes)".into(),
            Some("SIZE") => " (bytes)",
            Some("RATE") => " (bit/s)",
            Some("TIME") => " (s)",
            _ => "",
        };
        format!("{}{unit}", self.name)
    }

    pub fn label(&self, value: usize) -> String {
        match self.is_setting {
            true => format!("{}={}", self.name, self.values[value]),
            false => self.values[value].clone(),
        }
    }
}

/// One direction of one cell.
pub struct Entry<'a> {
    /// For each dimension, the index of this entry's value.
    pub place: Vec<usize>,
    /// Of `cell` in the series.
    pub index: usize,
    pub cell: &'a Cell,
    pub direction: Direction,
    pub summary: Option<&'a Summary>,
}

impl Entry<'_> {
    /// The median of another metric over its runs.
    pub fn median_of(&self, metric: Metric, direction: Direction) -> Option<f64> {
        analysis::stats::median(&Vec::from_iter(
            self.cell.figures(metric, direction).map(|(_, one)| one),
        ))
    }
}

pub struct Grid<'a> {
    pub series: &'a Series,
    pub dimensions: Vec<Dimension>,
    /// Cells that have not been run yet have none.
    pub entries: Vec<Entry<'a>>,
}

/// The shortest names that tell `targets` apart: their kinds, their hosts, or all of them.
fn target_names(targets: &[Target]) -> Vec<String> {
    let distinct = |name: fn(&Target) -> String| {
        let names: Vec<_> = targets.iter().map(name).collect();
        names.iter().enumerate().all(|(i, name)| !names[..i].contains(name)).then_some(names)
    };
    distinct(|target| target.scheme.name().into())
        .or_else(|| distinct(|target| target.host.clone()))
        .or_else(|| distinct(Target::to_string))
        .unwrap_or_else(|| targets.iter().zip(1..).map(|(t, n)| format!("{t} #{n}")).collect())
}

/// For each cell, what sets it apart from the others: "window=8K, ftp".
pub fn cell_names(series: &Series) -> Vec<String> {
    let targets = target_names(&series.design.targets);
    let name = |(cell, target): (&Cell, &String)| {
        let varied =
            series.design.vary.iter().filter_map(|vary| cell.varied.get_key_value(&vary.name));
        let parts = varied.map(|(name, value)| format!("{name}={value}"));
        parts.chain((targets.len() > 1).then(|| target.clone())).collect::<Vec<_>>().join(", ")
    };
    series.cells.iter().zip(targets.iter().cycle()).map(name).collect()
}

fn directions_of(cell: &Cell, metric: Metric) -> impl Iterator<Item = Direction> {
    Direction::ALL.into_iter().filter(move |direction| {
        cell.summary(*direction).is_some()
            || cell.runs.iter().any(|run| metric.directions(&run.plan).contains(direction))
    })
}

impl<'a> Grid<'a> {
    pub fn new(series: &'a Series) -> Self {
        let mut grid = Self { series, dimensions: Vec::new(), entries: Vec::new() };
        for (index, cell) in series.cells.iter().enumerate() {
            grid.entries.extend(directions_of(cell, series.design.metric).map(|direction| Entry {
                place: Vec::new(),
                index,
                cell,
                direction,
                summary: cell.summary(direction),
            }));
        }
        for vary in &series.design.vary {
            grid.add(&vary.name, true, vary.values.clone(), |entry| {
                vary.values.iter().position(|v| Some(v) == entry.cell.varied.get(&vary.name))
            });
        }
        let targets = &series.design.targets;
        if targets.len() > 1 {
            grid.add("target", false, target_names(targets), |entry| {
                // By position first, because a target may be compared with itself.
                let mut places = [entry.index % targets.len()].into_iter().chain(0..targets.len());
                places.find(|place| targets[*place] == entry.cell.target)
            });
        }
        let mixed = grid.entries.windows(2).any(|pair| pair[0].direction != pair[1].direction);
        let said = |entry: &Entry| {
            entry.cell.varied.get("direction").is_some_and(|value| value == entry.direction.name())
        };
        if mixed && !grid.entries.iter().all(said) {
            let names = Direction::ALL.map(|direction| direction.name().to_owned());
            grid.add("flow", false, names.into(), |entry| Some(entry.direction as usize));
        }
        grid
    }

    fn add(
        &mut self,
        name: &str,
        is_setting: bool,
        values: Vec<String>,
        value_of: impl Fn(&Entry) -> Option<usize>,
    ) {
        self.entries.retain_mut(|entry| value_of(entry).map(|v| entry.place.push(v)).is_some());
        let values = values.iter().map(|value| printable(value, 200)).collect();
        self.dimensions.push(Dimension { name: printable(name, 200), values, is_setting });
    }

    /// Names `entry` by its values along `dimensions`: "window=8K, ftp".
    pub fn label_along(&self, entry: &Entry, dimensions: impl Iterator<Item = usize>) -> String {
        let labels = dimensions.map(|d| self.dimensions[d].label(entry.place[d]));
        labels.collect::<Vec<_>>().join(", ")
    }

    pub fn label(&self, entry: &Entry) -> String {
        match self.dimensions.len() {
            0 if self.is_of_transactions() => "transactions".into(),
            0 => entry.direction.name().into(),
            all => self.label_along(entry, 0..all),
        }
    }

    pub fn metric(&self) -> Metric {
        self.series.design.metric
    }

    pub fn is_of_transactions(&self) -> bool {
        self.series.runs().any(|run| self.metric().is_of_transactions(&run.plan))
    }

    /// "Rate up", or "Rate" where both directions were measured.
    pub fn subject(&self) -> String {
        let subject = self.unit().subject();
        match self.series.directions()[..] {
            [only] if !self.is_of_transactions() => format!("{subject} {}", only.name()),
            _ => subject,
        }
    }

    pub fn measured(&self) -> impl Iterator<Item = (&Entry<'a>, &'a Summary)> {
        self.entries.iter().filter_map(|entry| Some((entry, entry.summary?)))
    }

    pub fn unit(&self) -> super::Unit {
        super::Unit::choose(self.metric(), self.measured().map(|(_, s)| s.mean))
    }
}
