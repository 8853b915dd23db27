//! A place to run programs.

use crate::{Output, Process};
use std::process::Command;

/// This machine.
#[derive(Debug, Clone)]
pub struct Host {}

impl Host {
    pub fn local() -> Self {
        Self {}
    }

    pub fn is_local(&self) -> bool {
        true
    }

    /// Makes any command run on this host.
    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
    }

    /// As [`crate::command`], on this host.
    #[track_caller]
    pub fn command(&self, line: impl AsRef<str>) -> Command {
        let mut command = crate::command(line);
        self.enter(&mut command);
        command
    }

    #[track_caller]
    pub fn run(&self, line: impl AsRef<str>) -> Output {
        self.spawn(line).wait()
    }

    #[track_caller]
    pub fn spawn(&self, line: impl AsRef<str>) -> Process {
        Process::spawn(&mut self.command(line))
    }
}
