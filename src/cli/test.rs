//! `goodput test`.

use super::{
    Failure, Outcome, OutputArgs, PlanArgs, add_credentials, interrupt, outcome, storage,
    study::RepeatArgs,
};
use crate::output::{self, Live};
use model::{Event, Request};
use runner::measure;

const EXAMPLES: &str = "\
Examples:
  goodput test nas                          10 s of TCP to goodput or iperf3 on nas
  goodput test nas --both --streams 4       Up, then down, with four streams
  goodput test nas --udp --rate 200M        Loss and jitter at 200 Mbit/s
  goodput test pub:5201-5209 --retry 1m     The first free port of a public server
  goodput test iperf2://router --down       Against iperf2
  goodput test sftp://me@nas --bytes 1G     A real SFTP download; nothing to install there
  goodput test rfcomm://6e:2f/5             Over Bluetooth, to the device with 6E:2F in its address
  goodput test nas --min-rate 900M --json   For scripts: exit 3 if it is slower

Rates are decimal bits (100M, 2.5Gbit). Sizes are binary bytes (64K, 1MiB) unless written MB.
Times take ms, s or m.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct TestArgs {
    #[arg(help = super::target_help(|_| true) + "[ADDRESS][/CHANNEL]")]
    // A string, because clap would repeat a bad value, with any password in it.
    #[arg(required_unless_present = "resume")]
    target: Option<String>,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    repeat: RepeatArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl TestArgs {
    /// The design of its repeats, if it has any.
    #[cfg(feature = "web")]
    pub fn design(&self) -> Result<Option<model::series::Design>, Failure> {
        let design = || {
            let asked = super::study::StudyArgs::new(self.target.as_slice(), &self.plan, 1)?;
            self.repeat.design(asked).map_err(Failure::usage)
        };
        self.repeat.is_study(&self.output).then(design).transpose()
    }

    pub fn request(&self) -> Result<Request, Failure> {
        let target = self.target.as_deref().unwrap_or_default().parse().map_err(Failure::usage)?;
        self.plan.settings.request(target).map_err(Failure::usage)
    }

    pub fn run(self) -> Outcome {
        if self.repeat.is_study(&self.output) {
            return self.repeat.run(self.target.as_slice(), &self.plan, &self.output);
        }
        run_request(self.request()?, &self.output)
    }
}

/// Measures once, showing progress, and saves and prints the result.
pub fn run_request(mut request: Request, output: &OutputArgs) -> Outcome {
    output::warn_all(&request.warnings);
    add_credentials(&mut request)?;
    let cancel = interrupt();
    let has_adapter = || os::bluetooth::adapters(request.plan.device.as_deref()).is_ok();
    if request.target.needs_discovery() && output.is_text() && has_adapter() {
        output::note("Looking for Bluetooth devices, which takes about 10 s");
    }
    let mut live = Live::new();
    let mut run = measure(&request, &cancel, &mut |event| {
        match event {
            // Printed below, once saving has had its say.
            Event::Finished(_) if !output.is_text() => {}
            _ if output.json_stream => output::say(output::json_line(event)),
            Event::Queued { position } => Live::queued(*position),
            Event::Retrying(retry) => Live::retrying(retry),
            _ if output.json => {}
            _ => live.event(event),
        }
        if output::has_failed() {
            cancel.cancel();
        }
    });
    let saved = storage::recorder(!output.no_save).record(&mut run);
    if output.json_stream {
        output::say(output::json_line(&Event::Finished(Box::new(run.clone()))));
    } else if output.json {
        output::print_json(&run);
    } else if run.has_figures() {
        output::say(format_args!("\n{}", output::summary(&run)));
    }
    output::warn_all(run.warnings.iter().filter(|warning| !request.warnings.contains(warning)));
    match saved.as_ref().filter(|_| run.error.is_none()).map(output::saved_line) {
        Some(line) if output.is_text() => output::say(line),
        Some(line) => output::note(line),
        None => {}
    }
    outcome::of_run(&run)
}
