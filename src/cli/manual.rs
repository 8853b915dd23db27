//! Shell completions and man pages, made from the flag definitions.

use super::{Cli, Exit, Failure, Outcome};
use crate::output;
use clap::CommandFactory;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  goodput completions bash > ~/.local/share/bash-completion/completions/goodput"
)]
pub struct CompletionsArgs {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

impl CompletionsArgs {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "goodput", &mut script);
        output::say(String::from_utf8_lossy(&script).trim_end());
        Ok(Exit::Measured)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  goodput man test | man -l -\n  goodput man --output ~/.local/share/man/man1"
)]
pub struct ManArgs {
    /// The command whose page to print [default: goodput itself]
    command: Option<String>,
    /// Write goodput.1 and a page for each command into this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "command")]
    output: Option<PathBuf>,
}

/// The page of `command`, and of each command below it.
fn write_pages(command: &clap::Command, folder: &Path) -> std::io::Result<()> {
    let (man, mut page) = (clap_mangen::Man::new(command.clone()), Vec::new());
    man.render(&mut page)?;
    os::replace::Replacement::new(&folder.join(man.get_filename()))?.write(&page)?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| write_pages(command, folder))
}

impl ManArgs {
    pub fn run(self) -> Outcome {
        let mut root = Cli::command().disable_help_subcommand(true);
        root.build();
        if let Some(folder) = &self.output {
            let written = std::fs::create_dir_all(folder).and_then(|()| write_pages(&root, folder));
            written.map_err(|error| {
                Failure::failed(format_args!(
                    "cannot write to {}: {}",
                    folder.display(),
                    os::describe(&error)
                ))
            })?;
            return Ok(Exit::Measured);
        }
        let command = match &self.command {
            Some(name) => root
                .find_subcommand(name)
                .ok_or_else(|| Failure::usage("no such command; see 'goodput --help'"))?,
            None => &root,
        };
        let mut page = Vec::new();
        clap_mangen::Man::new(command.clone()).render(&mut page).map_err(Failure::failed)?;
        output::say(String::from_utf8_lossy(&page).trim_end());
        Ok(Exit::Measured)
    }
}
