//! Every command's flags. They are recorded from the help, and checked against the parser.

use crate::facts::{Facts, assert_all_hold};
use lab::Goodput;
use std::path::Path;

const DROP_INS: [&str; 3] = ["iperf3", "iperf", "nuttcp"];

/// Accepted, but in no help.
const ALIASES: [[&str; 3]; 5] = [
    ["serve", "switch", "--json-stream"],
    ["report", "choice", "--format=md"],
    ["report", "choice", "--format=htm"],
    ["history export", "choice", "--format=json-lines"],
    ["history export", "choice", "--format=ndjson"],
];

/// Whether the command takes the flag as that kind. No line here gets as far as running.
fn accepts(goodput: &Goodput, command: &str, kind: &str, flag: &str) -> bool {
    let attached = if flag.starts_with("--") { format!("{flag}=@") } else { format!("{flag}@") };
    if DROP_INS.contains(&command) {
        // The parser names the first unknown option that no flag took as its value.
        let stops_at = |flag: &str, unknown: &str| {
            let output = goodput.run(format!("{command} {flag} --zz-first --zz-second"));
            (output.stdout + &output.stderr).contains(unknown)
        };
        return match kind {
            "switch" => stops_at(flag, "--zz-first"),
            "value" => stops_at(flag, "--zz-second"),
            _ => stops_at(flag, "--zz-first") && stops_at(&attached, "--zz-first"),
        };
    }
    let run = |flag: &str| goodput.run(format!("{command} {flag} --help"));
    match kind {
        "value" => run(flag).stderr.contains("a value is required"),
        "optional" => run(flag).code == 0 && run(&attached.replace('@', "host")).code == 0,
        _ => run(flag).code == 0,
    }
}

fn read_help(goodput: &Goodput, command: &str, found: &mut Vec<[String; 3]>) {
    let help = goodput.run(format!("{command} -h")).success().stdout;
    // A description that wraps is joined to its flag's line.
    let help = help.lines().fold(String::new(), |all, line| match line.starts_with("        ") {
        true => format!("{all}  {}", line.trim()),
        false => format!("{all}\n{line}"),
    });
    let mut section = "";
    for line in help.lines() {
        let Some(entry) = line.strip_prefix("  ").map(str::trim) else {
            section = line;
            continue;
        };
        let synopsis = entry.split("  ").next().unwrap();
        if section == "Commands:" && synopsis != "help" {
            read_help(goodput, format!("{command} {synopsis}").trim(), found);
        }
        let lists_flags = !["Not supported:", "Differences from the original:"].contains(&section);
        if !entry.starts_with('-') || !lists_flags {
            continue;
        }
        let words: Vec<_> = synopsis.split(' ').collect();
        let (names, value) =
            words.split_at(1 + words.iter().take_while(|w| w.ends_with(',')).count());
        let kind = match value.first() {
            _ if names.last().unwrap().contains('[') => "optional",
            Some(word) if word.len() > 1 && !word.chars().nth(1).unwrap().is_lowercase() => "value",
            Some(word) if word.len() == 1 => "value",
            _ => "switch",
        };
        let mut add = |kind: &str, flag: &str| found.push([command, kind, flag].map(String::from));
        names.iter().for_each(|name| add(kind, name.split([',', '[']).next().unwrap()));
        let entry = entry.replace("  ", " ");
        if let Some((_, choices)) = entry.split_once("[possible values: ") {
            for choice in choices.split(']').next().unwrap().split(", ") {
                add("choice", &format!("{}={choice}", names.last().unwrap()));
            }
        }
    }
}

pub fn record(goodput: &Goodput, folder: &Path) {
    let (mut found, mut facts) =
        (ALIASES.map(|alias| alias.map(String::from)).to_vec(), Facts::default());
    read_help(goodput, "", &mut found);
    let misread: Vec<_> = found.iter().filter(|[a, b, c]| !accepts(goodput, a, b, c)).collect();
    assert!(misread.is_empty(), "the parser disagrees with the help: {misread:?}");
    for [command, kind, flag] in found {
        facts.add(format!("goodput {command}").trim(), &kind, flag);
    }
    facts.write(folder, "flags.txt");
}

#[test]
fn every_flag_is_still_accepted() {
    let goodput = lab::goodput!();
    assert_all_hold("flags.txt", |[command, kind, flag]| {
        accepts(&goodput, command.trim_start_matches("goodput").trim(), kind, flag)
    });
}
