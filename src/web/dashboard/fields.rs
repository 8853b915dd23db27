//! The page's commands and fields, read from the command line's own parser.

use clap::{Arg, ArgAction, Command};
use model::settings::SETTINGS;
use serde_json::{Value, json};

/// Flags for a terminal's output, and those that would let a page use files or run programs.
const HIDDEN_FLAGS: [&str; 8] =
    ["json", "json-stream", "no-save", "unit", "output", "ssh-option", "hosts", "compare"];

/// What a help text says of the terminal, and what stands for it on the page.
const PAGE_WORDS: [(&str, &str); 4] = [
    ("Exit with 3 if", "The check fails if"),
    ("until Ctrl-C", "until Stop"),
    ("comes from GOODPUT_TOKEN", "goes into Token"),
    ("comes from GOODPUT_PASSWORD or a prompt", "goes into Password"),
];

pub fn offered(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let flags = command.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)));
    // A study is resumed with the flags of its own command, which the page cannot know.
    let is_offered = |name: &str| {
        !HIDDEN_FLAGS.contains(&name) && (name != "resume" || command.get_name() == "mesh")
    };
    flags.filter(move |(name, arg)| !arg.is_hide_set() && is_offered(name))
}

fn repeats(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

/// Whether it takes several targets; `None` if it takes none.
pub fn takes_targets(command: &Command) -> Option<bool> {
    command.get_positionals().next().map(repeats)
}

/// The fields of each command.
pub fn fields(line: &Command) -> Value {
    let field = |(name, arg): (&str, &Arg)| {
        let setting = SETTINGS.iter().find(|setting| setting.name == name);
        let value = arg.get_value_names().filter(|_| arg.get_action().takes_values());
        let for_page =
            |help: String| PAGE_WORDS.iter().fold(help, |help, (old, new)| help.replace(old, new));
        json!({
            "name": name,
            "value": value.and_then(|names| names.first()).map(ToString::to_string),
            "optional": arg.is_require_equals_set(),
            "repeats": setting.map_or(repeats(arg), |setting| setting.repeats),
            "heading": arg.get_help_heading(),
            "help": arg.get_help().map(ToString::to_string).map(for_page),
        })
    };
    let commands = line.get_subcommands();
    commands.map(|each| (each.get_name(), offered(each).map(field).collect::<Value>())).collect()
}

/// In the order of the page's tabs.
pub fn commands(line: &Command) -> Value {
    let describe = |command: &Command| {
        let targets = takes_targets(command).map(|several| if several { "several" } else { "one" });
        let about = command.get_about().map(ToString::to_string);
        json!({"name": command.get_name(), "about": about, "targets": targets})
    };
    line.get_subcommands().map(describe).collect()
}
