//! What to type in a native command in place of one of iperf3's flags.

use super::Cli;
use clap::CommandFactory;

/// `None` if iperf3 has no such flag, or `command` runs no test.
pub fn advice(typed: &str, command: &str) -> Option<String> {
    let natives = crate::compat::iperf3::TABLE.native_of(typed)?;
    let mut root = Cli::command();
    root.build();
    let command = root.find_subcommand(command)?;
    let flag = |long: &str| command.get_arguments().find(|flag| flag.get_long() == Some(long));
    let is_server = command.get_name() == "serve";
    if !is_server && flag("streams").is_none() {
        return None;
    }
    let advise = |native: &str| {
        let long =
            native.strip_prefix(if is_server && native.contains(' ') { "serve --" } else { "--" });
        match long.and_then(flag).filter(|flag| !flag.is_hide_set()) {
            Some(flag) => Some(format!("type '{flag}' ({})", flag.get_help()?)),
            None if native.starts_with("goodput ") => Some(format!("type '{native}'")),
            None if native.starts_with("HOST") && !is_server => {
                Some(format!("write the target as {native}"))
            }
            None => None,
        }
    };
    let advice = natives.split(", ").find_map(advise);
    let none = || {
        format!("'goodput {}' has none like it, but 'goodput iperf3' takes it", command.get_name())
    };
    Some(format!("{typed} is a flag of iperf3; {}", advice.unwrap_or_else(none)))
}

#[cfg(feature = "web")]
#[test]
fn every_native_flag_that_the_drop_ins_name_exists() {
    let mut root = Cli::command();
    root.build();
    let commands = ["test", "serve"].map(|name| root.find_subcommand(name).unwrap());
    let flags = commands.iter().flat_map(|command| command.get_arguments());
    let known = Vec::from_iter(flags.filter_map(|flag| flag.get_long()).chain(["version"]));
    let rows =
        include_str!("../../docs/drop-ins.md").lines().map(|row| Vec::from_iter(row.split('|')));
    let natives = rows.filter(|cells| cells.len() == 6).map(|cells| cells[4]);
    let named = Vec::from_iter(
        natives
            .flat_map(|cell| cell.split([' ', ',', '`']))
            .filter_map(|word| word.strip_prefix("--")),
    );
    assert!(named.len() > 50);
    assert_eq!(Vec::from_iter(named.into_iter().filter(|name| !known.contains(name))), [""; 0]);
}
