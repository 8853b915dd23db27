//! `goodput --help`, whose commands are grouped by what they are for.

use clap::Command;

pub const EXAMPLES: &str = "\
Examples:
  goodput selftest                    What this machine can measure at most
  goodput serve                       On the far host: answer iperf3, iperf2 and nuttcp
  goodput test HOST --both            Measure up, then down
  goodput diagnose HOST               Find out why it is not faster
  goodput watch HOST                  Catch trouble that comes and goes
  goodput mesh A B C D --ssh          Test every pair, and name the bad host
  goodput test sftp://me@HOST         Measure where nothing can be installed
  goodput -c HOST -R                  iperf3's own flags work too

'goodput COMMAND --help' has each command's flags and examples.
Exit codes: 0 measured, 1 failed, 2 wrong usage, 3 a check failed.";

const GROUPS: [(&str, &[&str]); 7] = [
    ("Measure", &["test", "serve", "ui", "selftest", "discover"]),
    ("Find out why it is slow", &["diagnose", "capacity", "trace", "watch", "mesh"]),
    ("Repeat and compare", &["sweep", "compare"]),
    ("Use stored results", &["history", "report", "predict"]),
    ("Stand in for another tool", &["iperf3", "iperf", "nuttcp"]),
    ("Set up", &["auth", "completions"]),
    ("Look up", &["man", "schema"]),
];

/// clap has one heading for all commands, so the list is written into its template.
pub fn grouped(root: Command) -> Command {
    let (heading, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let line = |name: &&str| {
        let about = root.find_subcommand(name)?.get_about()?;
        Some(format!("  {literal}{name:<13}{literal:#}{about}\n"))
    };
    let group = |(title, names): &(&str, &[&str])| {
        let lines: String = names.iter().filter_map(line).collect();
        (!lines.is_empty()).then(|| format!("{heading}{title}:{heading:#}\n{lines}\n"))
    };
    let groups: String = GROUPS.iter().filter_map(group).collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    root.help_template(template)
}

#[cfg(test)]
#[test]
fn every_command_is_listed_once() {
    let root = <super::Cli as clap::CommandFactory>::command();
    let help = grouped(root.clone()).render_help().to_string();
    for name in root.get_subcommands().map(Command::get_name) {
        assert_eq!(help.matches(&format!("\n  {name}  ")).count(), 1, "{name} in {help}");
    }
}
