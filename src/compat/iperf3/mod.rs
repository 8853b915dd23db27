//! `goodput iperf3`: iperf3's command line and output over goodput's client and server.

mod cjson;
mod client;
mod interval_pairs;
mod json;
mod options;
mod output_queue;
mod pid_file;
mod report;
mod row;
mod server;
mod table;
mod test;
mod text;

pub use table::TABLE;

use super::{
    Environment,
    output::{Output, finish, print_stderr},
};
use model::{Event, Run, text::printable};
use options::{Command, Common, Layout, Style};
use report::Report;
use std::{ffi::OsString, process::ExitCode};

pub fn main(args: Vec<OsString>, environment: Environment) -> ExitCode {
    match options::parse(&args) {
        Ok(Command::Help) => print(&TABLE.help()),
        Ok(Command::Version) => {
            print(&format!("{}\n{}\n", test::version(), os::process::system_info()))
        }
        Ok(Command::Client(common, client)) => {
            with_console(&common, |console| client::run(console, &common, *client, environment))
        }
        Ok(Command::Server(common, server)) => {
            with_console(&common, |console| server::run(console, &common, *server, environment))
        }
        Err(error) => {
            let console = Console::standard(Style::plain(options::layout_asked_for(&args)));
            console.fail(&Failure(format!("parameter error - {error}; see --help")))
        }
    }
}

#[cfg(fuzzing)]
pub fn check_flags(args: &[OsString]) {
    options::check(args);
}

fn print(text: &str) -> ExitCode {
    let output = Output::stdout();
    output.write(text);
    finish(&output, ExitCode::SUCCESS)
}

fn with_console(
    common: &Common,
    run: impl FnOnce(&Console) -> Result<ExitCode, Failure>,
) -> ExitCode {
    let mut console = Console::standard(common.style.clone());
    common.warnings.iter().for_each(|warning| print_stderr(format_args!("warning: {warning}")));
    match Output::open(common.log_file.as_deref()) {
        Ok(output) => (console.output, console.is_log) = (output, common.log_file.is_some()),
        Err(error) => return console.fail(&Failure::error(os::describe(&error))),
    }
    match run(&console) {
        Ok(code) => finish(&console.output, code),
        Err(failure) => console.fail(&failure),
    }
}

/// Why a test failed, as it follows "iperf3: ".
struct Failure(String);

impl Failure {
    const ERROR: &str = "error - ";

    fn error(cause: impl std::fmt::Display) -> Self {
        Self(format!("{}{cause}", Self::ERROR))
    }

    fn interrupt(role: model::Role) -> Self {
        Self(format!("interrupt - the {} has terminated", role.name()))
    }

    /// As JSON's `error` has it.
    fn without_prefix(&self) -> &str {
        self.0.strip_prefix(Self::ERROR).unwrap_or(&self.0)
    }
}

/// Where everything is printed, and in what style.
#[derive(Clone)]
struct Console {
    style: Style,
    output: Output,
    is_log: bool,
}

impl Console {
    fn standard(style: Style) -> Self {
        Self { style, output: Output::stdout(), is_log: false }
    }

    /// Reports a failure outside any test.
    fn fail(&self, failure: &Failure) -> ExitCode {
        self.output
            .write(&Report::new(self.style.clone()).finish(None, Some(failure.without_prefix())));
        self.print_diagnostics(None, Some(failure));
        if self.is_log {
            // Whoever started a daemon that never came up is not reading its log.
            print_stderr(printable(&format!("iperf3: {}", failure.0), usize::MAX));
        }
        finish(&self.output, ExitCode::FAILURE)
    }

    /// What JSON holds within the document, and text prints beside the report.
    fn print_diagnostics(&self, run: Option<&Run>, failure: Option<&Failure>) {
        if self.style.layout == Layout::Text {
            let warnings = run.into_iter().flat_map(super::output::warnings_of);
            warnings
                .for_each(|warning| self.print_notice(&format!("warning: {}", warning.message)));
            failure.inspect(|failure| self.print_notice(&format!("iperf3: {}", failure.0)));
        }
    }

    /// Goes to a log file of text, as in iperf3, or else to standard error.
    fn print_notice(&self, message: &str) {
        let line = self.style.timestamp() + &printable(message, usize::MAX);
        match self.is_log && self.style.layout == Layout::Text {
            true => self.output.write(&(line + "\n")),
            false => print_stderr(line),
        }
    }

    fn debug(&self, event: &Event) {
        if self.style.debug {
            print_stderr(serde_json::to_string(event).unwrap_or_default());
        }
    }

    /// The lines with which `-V` begins.
    fn version_lines(&self) -> String {
        let lines = [test::version(), os::process::system_info()];
        self.style.lines(lines.into_iter().filter(|_| self.style.verbose))
    }
}
