//! `goodput history export`.

use super::FilterArgs;
use crate::{cli::Failure, output::note};
use history::{
    Filter, Kinds, Store, Stored,
    export::{Exporter, Format},
};
use model::text::counted;
use os::replace::Replacement;
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum FormatName {
    /// Whole records, one to a line
    #[value(alias = "json-lines", alias = "ndjson")]
    Jsonl,
    /// Whole records, as one array
    Json,
    /// One row of totals for each run
    Csv,
}

#[derive(Debug, clap::Args)]
pub struct ExportArgs {
    /// Only these runs or studies
    #[arg(value_name = "ID", conflicts_with = "FilterArgs")]
    ids: Vec<String>,
    /// What to write [default: csv for a file named *.csv, else jsonl]
    #[arg(long, ignore_case = true)]
    format: Option<FormatName>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(store: &Store, args: &ExportArgs, json: bool) -> Result<(), Failure> {
    let file = args.output.as_deref().filter(|file| *file != Path::new("-"));
    let named_csv = file.and_then(Path::extension).is_some_and(|e| e.eq_ignore_ascii_case("csv"));
    let format = match args.format {
        Some(FormatName::Csv) => Format::Csv,
        Some(FormatName::Json) => Format::Json,
        None if json => Format::Json,
        None if named_csv => Format::Csv,
        _ => Format::JsonLines,
    };
    let kinds = if format == Format::Csv { Kinds::Runs } else { Kinds::All };
    let ids = chosen_ids(store, args, kinds)?;
    let Some(file) = file else {
        return match write(store, &ids, format, io::stdout().lock())? {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::failed(format!("cannot write the output: {}", os::describe(&error))))
            }
            _ => Ok(()),
        };
    };
    if fs::canonicalize(file)
        .is_ok_and(|file| fs::canonicalize(store.file()).is_ok_and(|h| h == file))
    {
        return Err(Failure::usage("--output names the history itself; choose another file"));
    }
    let cannot = |error| {
        Failure::failed(format!("cannot write {}: {}", file.display(), os::describe(&error)))
    };
    let replacement = Replacement::new(file).map_err(cannot)?;
    let written = write(store, &ids, format, File::create(replacement.path()).map_err(cannot)?)?;
    written.and_then(|()| replacement.commit()).map_err(cannot)?;
    note(format_args!("Wrote {} to {}.", counted(ids.len() as u64, "run"), file.display()));
    Ok(())
}

fn chosen_ids(
    store: &Store,
    args: &ExportArgs,
    kinds: Kinds,
) -> Result<Vec<String>, history::Error> {
    if args.ids.is_empty() {
        return store.ids(&Filter { kinds, ..args.filter.filter(store)? });
    }
    let mut ids = Vec::new();
    for id in &args.ids {
        match store.identify(id)? {
            Stored::Run(id) if kinds == Kinds::Runs => ids.push(store.run(&id)?.id),
            Stored::Run(id) => ids.push(id),
            Stored::Study(id) => {
                ids.extend(store.ids(&Filter { study: Some(id), ..Filter::default() })?)
            }
        }
    }
    Ok(ids)
}

/// The outer error is the history's, the inner one the writer's.
fn write(
    store: &Store,
    ids: &[String],
    format: Format,
    out: impl Write,
) -> Result<io::Result<()>, history::Error> {
    let mut exporter = match Exporter::new(format, BufWriter::new(out)) {
        Ok(exporter) => exporter,
        Err(error) => return Ok(Err(error)),
    };
    for id in ids {
        if let Some(Err(error)) = store.json(id)?.map(|record| exporter.write(&record)) {
            return Ok(Err(error));
        }
    }
    Ok(exporter.finish())
}
