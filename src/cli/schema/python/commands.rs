//! A function for each command, with a keyword argument for each of its flags.

use super::{escaped, identifier};
use crate::cli::Cli;
use clap::{Arg, ArgAction, CommandFactory};
use model::settings::SETTINGS;

const HEAD: &str = r#""""Each function starts a command, and returns at once with a Job or a Server."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NoReturn

from . import results
from ._arguments import Date, File, Pairs, Rate, Size, Time, Varied
from ._job import Job
from ._server import Server
"#;

/// How a command reports, and the type of its result.
enum Output {
    /// With the type of its events, and the name of the last.
    Events(&'static str, &'static str, &'static str),
    Document(&'static str),
    Server,
}
use Output::{Document, Events};

/// The function's name, the command, the flags that it must be given, and its output.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, &[&str], Output)] = &[
    ("test", "test", &["target"], Events("Run", "RunEvent", "finished")),
    ("repeat", "test", &["target", "repeat"], Events("Series", "StudyEvent", "series")),
    ("sweep", "sweep", &[], Events("Series", "StudyEvent", "series")),
    ("compare", "compare", &[], Events("Series", "StudyEvent", "series")),
    ("diagnose", "diagnose", &[], Events("Diagnosis", "DiagnosisEvent", "finished")),
    ("capacity", "capacity", &[], Events("Capacity", "CapacityEvent", "finished")),
    ("watch", "watch", &[], Events("Watch", "WatchUpdate", "watch")),
    ("mesh", "mesh", &[], Events("Mesh", "MeshEvent", "finished")),
    ("serve", "serve", &[], Output::Server),
    ("trace", "trace", &[], Document("Trace")),
    ("predict", "predict", &[], Document("Prediction")),
    ("history_list", "history list", &[], Document("HistoryList")),
    ("history_studies", "history studies", &[], Document("StudyList")),
    ("history_show", "history show", &[], Document("StoredRecord | Series")),
    ("history_diff", "history diff", &[], Document("RunDiff | MeshDiff")),
    ("history_rerun", "history rerun", &[], Document("Run | Mesh")),
    ("history_edit", "history edit", &[], Document("Edited")),
    ("history_delete", "history delete", &[], Document("Deleted")),
    ("history_import", "history import", &[], Document("ImportSummary")),
    ("history_export", "history export", &["output"], Document("None")),
    ("history_path", "history path", &[], Document("HistoryPath")),
];

/// They choose what is printed.
const NOT_OFFERED: [&str; 6] = ["help", "json", "json-stream", "print-ports", "unit", "compare"];

const SECRETS: [(&str, &str, &str); 2] = [
    ("password", "str", "For a login; it is kept off the command line"),
    ("token", "str", "For tests that other hosts run; it is kept off the command line"),
];
const COMMON: [(&str, &str, &str); 2] = [
    ("history_file", "File", "The history to use, in place of the user's"),
    (
        "deadline",
        "float | timedelta",
        "The seconds after which it is stopped, and DeadlineError raised",
    ),
];

struct Parameter {
    name: String,
    annotation: String,
    default: Option<&'static str>,
    help: String,
}

fn repeats(arg: &Arg) -> bool {
    let setting = SETTINGS.iter().find(|setting| arg.get_id() == setting.name);
    setting.map_or(matches!(arg.get_action(), ArgAction::Append), |setting| setting.repeats)
}

fn annotation(arg: &Arg) -> &'static str {
    match arg.get_value_names().map_or("", |names| names[0].as_str()) {
        _ if !arg.get_action().takes_values() => "bool",
        _ if arg.is_require_equals_set() => "bool | str",
        _ if arg.get_id() == "per-second" => "float",
        "TIME" => "Time",
        "RATE" => "Rate",
        "SIZE" => "Size",
        "DATE" => "Date",
        "PERCENT" => "float | str",
        "N" | "PORT" | "CHANNEL" => "int",
        "DSCP" | "CPUS" => "int | str",
        "FILE" | "KEY" => "File",
        "K=V" => "Pairs",
        "NAME=VALUES" => "Varied",
        _ if repeats(arg) && !arg.is_positional() => "str | Sequence[str]",
        _ => "str",
    }
}

fn parameter(arg: &Arg, required: &[&str]) -> Parameter {
    let name = match arg.get_long() {
        Some("hosts") => "hosts_file",
        long => long.unwrap_or(arg.get_id().as_str()),
    };
    let is_required = arg.is_required_set() || required.contains(&name);
    let (star, default) = match annotation(arg) {
        _ if arg.is_positional() && repeats(arg) => ("*", None),
        _ if is_required => ("", None),
        "bool" | "bool | str" => ("", Some("False")),
        _ => ("", Some("None")),
    };
    let help = arg.get_help().map(|help| escaped(&help.to_string())).unwrap_or_default();
    let help = help.replace("Exit with 3", "A check that fails").replace("Ctrl-C", "cancelled");
    let name = format!("{star}{}", identifier(name));
    Parameter { name, annotation: annotation(arg).into(), default, help }
}

fn optional((name, annotation, help): (&str, &str, &str)) -> Parameter {
    let (name, annotation, help) = (name.into(), annotation.into(), help.into());
    Parameter { name, annotation, default: Some("None"), help }
}

fn qualified(types: &str) -> String {
    let each = types.split(" | ").map(|name| format!("results.{name}"));
    Vec::from_iter(each).join(" | ").replace("results.None", "None")
}

fn function(
    root: &clap::Command,
    (name, line, required, output): &(&str, &str, &[&str], Output),
) -> String {
    let command = line.split(' ').fold(root, |at, word| at.find_subcommand(word).unwrap());
    let is_offered = |arg: &&Arg| {
        let is_of_repeats = *name == "test" && arg.get_help_heading() == Some("Repeats");
        !arg.is_hide_set()
            && !is_of_repeats
            && !arg.get_long().is_some_and(|long| NOT_OFFERED.contains(&long))
    };
    let of_kind = |is_positional| {
        let args = command.get_arguments().filter(is_offered);
        let args = args.filter(move |arg| arg.is_positional() == is_positional);
        Vec::from_iter(args.map(|arg| parameter(arg, required)))
    };
    let (positionals, mut keywords) = (of_kind(true), of_kind(false));
    let names = Vec::from_iter(positionals.iter().map(|one| one.name.trim_start_matches('*')));
    let given = format!("{line:?}, {names:?}, locals()");
    let (returned, body) = match output {
        Events(result, events, last) => {
            let (result, events) = (qualified(result), qualified(events));
            let listener = format!("Callable[[{events}], object]");
            keywords.push(optional((
                "on_event",
                &listener,
                "Called with each event, by whoever waits",
            )));
            (
                format!("Job[{events}, {result}]"),
                format!("Job({given}, {result}, ({events}, {last:?}))"),
            )
        }
        Document(result) => {
            let result = qualified(result);
            (format!("Job[NoReturn, {result}]"), format!("Job({given}, {result})"))
        }
        Output::Server => ("Server".into(), "Server(locals())".into()),
    };
    let has_secrets = !matches!(output, Document(_)) || *name == "history_rerun";
    keywords.extend(SECRETS.into_iter().filter(|_| has_secrets).chain(COMMON).map(optional));
    let declared = |Parameter { name, annotation, default, .. }: &Parameter| match default {
        Some("None") => format!("    {name}: {annotation} | None = None,\n"),
        Some(default) => format!("    {name}: {annotation} = {default},\n"),
        None => format!("    {name}: {annotation},\n"),
    };
    let has_star = positionals.iter().any(|one| one.name.starts_with('*'));
    let mut code = format!("\n\ndef {name}(\n");
    code.extend(positionals.iter().map(declared));
    code.extend((!has_star).then_some("    *,\n"));
    code.extend(keywords.iter().map(declared));
    let about = escaped(&command.get_about().unwrap().to_string());
    code += &format!(") -> {returned}:\n    \"\"\"{about}.\n\n    Args:\n");
    let described = |one: &Parameter| format!("        {}: {}\n", one.name, one.help);
    code.extend(positionals.iter().chain(&keywords).map(described));
    code + &format!("    \"\"\"\n    return {body}\n")
}

pub fn module() -> String {
    let mut root = Cli::command();
    root.build();
    FUNCTIONS.iter().fold(HEAD.into(), |code, one| code + &function(&root, one))
}
