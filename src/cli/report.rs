//! The command line of `goodput report`, and the choice of what goes into which format.

use super::{Exit, Failure, Outcome, history::FilterArgs, storage::HISTORY};
use crate::output::{
    self,
    report::{Selection, csv, html, markdown, section::Plot, sections, sections_by_tags, to_svg},
};
use analysis::study::{MISSING, group};
use clap::ValueEnum;
use model::{Metric, Run, series::Series, text::printable};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One self-contained page with tables and plots
    #[value(alias = "htm")]
    Html,
    /// The plots
    Svg,
    /// The tables and findings
    #[value(alias = "md")]
    Markdown,
    /// One table of all figures, in bit/s and seconds
    Csv,
}

#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Studies, runs, diagnoses, watches or meshes, by id, the start of one, or 'last' [default: all that the filters match]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The file to write, ending in .html, .svg, .md or .csv [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format [default: from the file's name, else markdown]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Lay the runs out by these tags (or 'label'), with the targets side by side
    #[arg(long, value_name = "TAG,TAG", value_delimiter = ',')]
    by: Vec<String>,
    /// Draw only these plots
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',', ignore_case = true)]
    plot: Vec<Plot>,
    /// What to compare by: rate, latency, loss, retransmits or transactions [default: what the runs were made for]
    #[arg(long)]
    metric: Option<Metric>,
    #[command(flatten)]
    unit: super::UnitFlag,
    /// The heading of the page
    #[arg(long, value_name = "TEXT", default_value = "Network test report")]
    title: String,
    /// Of the runs that the filters match, use the newest so many
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    limit: u64,
    #[command(flatten)]
    filter: FilterArgs,
}

fn alone(run: Run, metric: Metric) -> Series {
    Series { id: run.id.clone(), ..group(vec![run], &[], metric) }
}

fn is_history(file: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    real(file).is_some_and(|file| HISTORY.path().is_ok_and(|path| real(&path) == Some(file)))
}

impl ReportArgs {
    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| path.as_os_str() != "-")
    }

    fn format(&self) -> Result<Format, Failure> {
        let (None, Some(file)) = (self.format, self.file()) else {
            return Ok(self.format.unwrap_or(Format::Markdown));
        };
        Format::from_str(&file.extension().unwrap_or_default().to_string_lossy(), true).map_err(|_| {
            Failure::usage(format!(
                "the name '{}' does not tell the format; end it in .html, .svg, .md or .csv, or \
                 give --format",
                file.display()
            ))
        })
    }

    fn select(&self) -> Result<Selection, history::Error> {
        let store = HISTORY.open()?;
        let filter = history::Filter { limit: Some(self.limit), ..self.filter.filter(&store)? };
        match (&self.ids[..], &self.by[..]) {
            ([], []) => Selection::of_filter(&store, &filter),
            ([], _) => Selection::of_runs(&store, &filter),
            (ids, _) => Selection::of_ids(&store, ids),
        }
    }

    /// Leaves out the runs that have none of the tags: they were made for another purpose.
    fn by_tags(&self, runs: Vec<Run>, metric: Metric) -> Result<Series, Failure> {
        let mut tags: Vec<String> = Vec::new();
        for tag in self.by.iter().map(|tag| tag.trim().to_owned()) {
            tags.extend(Some(tag).filter(|tag| !tags.contains(tag)));
        }
        let has = |run: &Run, tag: &String| analysis::study::tag_value(run, tag) != MISSING;
        if let Some(absent) = tags.iter().find(|tag| !runs.iter().any(|run| has(run, tag))) {
            let known: BTreeSet<_> = runs.iter().flat_map(|run| run.tags.keys().cloned()).collect();
            let advice = match Vec::from_iter(known).join(", ") {
                known if known.is_empty() => "add --tag NAME=VALUE to your tests".into(),
                known => format!("they have {}", printable(&known, 300)),
            };
            let absent = printable(absent, 60);
            return Err(Failure::failed(format!("no chosen run has the tag '{absent}'; {advice}")));
        }
        let tagged = runs.into_iter().filter(|run| tags.iter().any(|tag| has(run, tag)));
        Ok(group(tagged.collect(), &tags, metric))
    }

    fn render(&self, format: Format, mut selection: Selection) -> Result<String, Failure> {
        if format == Format::Csv && !selection.has_runs() {
            return csv::pairs(&selection.meshes).map_err(Failure::failed);
        }
        let metric = self.metric.unwrap_or(selection.shared_metric());
        if self.metric.is_some() || format == Format::Csv {
            selection.use_metric(metric);
        }
        let mut sections = match (format, &self.by[..]) {
            (Format::Csv, []) => {
                let runs = selection.runs.into_iter().map(|run| alone(run, metric));
                let all = selection.studies.into_iter().chain(runs);
                return csv::table(&all.collect::<Vec<_>>(), metric, "varied_")
                    .map_err(Failure::failed);
            }
            (Format::Csv, _) => {
                let series = self.by_tags(selection.into_runs(), metric)?;
                return csv::table(&[series], metric, "tag_").map_err(Failure::failed);
            }
            (_, []) => {
                let wanted = self.ids.is_empty() || self.plot.contains(&Plot::History);
                sections(&selection, if wanted { 1 } else { 2 }, self.metric)
            }
            _ => sections_by_tags(&self.by_tags(selection.into_runs(), metric)?, self.metric),
        };
        for section in &mut sections {
            section.figures.retain(|(kind, _)| self.plot.is_empty() || self.plot.contains(kind));
        }
        let figures: Vec<_> = sections.iter().flat_map(|s| &s.figures).map(|(_, f)| f).collect();
        Ok(match format {
            Format::Html => html::page(&self.title, &sections),
            Format::Svg if figures.is_empty() => {
                return Err(Failure::failed(
                    "the chosen runs give no such plot: a curve needs a sweep of an amount, a heat \
                     map a mesh or a sweep of two settings, a spread repeats, a before-after two runs or two \
                     labels, and any plot a measured run",
                ));
            }
            Format::Svg => to_svg(&figures),
            Format::Markdown | Format::Csv => markdown::document(&self.title, &sections),
        })
    }

    pub fn run(self) -> Outcome {
        let format = self.format()?;
        if !self.ids.is_empty() && !self.filter.is_empty() {
            return Err(Failure::usage("give ids or filters such as --tag and --since, not both"));
        }
        if !self.plot.is_empty() && matches!(format, Format::Markdown | Format::Csv) {
            return Err(Failure::usage(
                "--plot needs an HTML or SVG report: add --output plot.svg",
            ));
        }
        if self.file().is_some_and(is_history) {
            return Err(Failure::usage("--output names the history itself; choose another file"));
        }
        let selection = self.select().map_err(Failure::failed)?;
        let is_prose = matches!(format, Format::Html | Format::Markdown) && self.by.is_empty();
        if !selection.has_runs()
            && selection.watches.is_empty()
            && selection.meshes.is_empty()
            && !selection.diagnoses.is_empty()
            && !is_prose
        {
            return Err(Failure::usage(
                "a diagnosis is reported as HTML or Markdown, without --by",
            ));
        }
        let is_tabular = format == Format::Csv || !self.by.is_empty();
        let has_only_meshes = !selection.has_runs() && !selection.meshes.is_empty();
        if has_only_meshes && !self.by.is_empty() {
            return Err(Failure::usage("a mesh is reported without --by"));
        }
        let lacking = |mesh: &model::mesh::Mesh| self.metric?.missing_from(&mesh.plan);
        if has_only_meshes && selection.meshes.iter().all(|mesh| lacking(mesh).is_some()) {
            let message = "the mesh did not measure that; choose another --metric";
            return Err(Failure::failed(message).with_code(model::ErrorCode::NoData));
        }
        if !selection.has_runs() && !has_only_meshes && !selection.watches.is_empty() && is_tabular
        {
            return Err(Failure::usage(
                "a watch is reported as HTML, SVG or Markdown, without --by; 'goodput history show \
                 ID --json' has its figures",
            ));
        }
        if let Some(metric) =
            self.metric.filter(|metric| selection.has_runs() && !selection.measures(*metric))
        {
            let message = format!(
                "none of the chosen runs measured {}; choose another --metric",
                metric.name()
            );
            return Err(Failure::failed(message).with_code(model::ErrorCode::NoData));
        }
        if !selection.has_runs()
            && !has_only_meshes
            && selection.diagnoses.is_empty()
            && selection.watches.is_empty()
        {
            return Err(Failure::failed("no stored run matches; see 'goodput history list'")
                .with_code(model::ErrorCode::NoData));
        }
        selection.omissions.iter().for_each(output::warn);
        let report = self.render(format, selection)?;
        match self.file() {
            Some(file) => os::replace::Replacement::new(file)
                .and_then(|new| new.write(report.as_bytes()))
                .map_err(|error| {
                    Failure::failed(format!(
                        "cannot write {}: {}",
                        file.display(),
                        os::describe(&error)
                    ))
                })?,
            None => output::say(report.trim_end()),
        }
        Ok(Exit::Measured)
    }
}
