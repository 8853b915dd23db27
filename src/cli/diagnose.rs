//! `goodput diagnose`.

use super::{
    Failure, Outcome, OutputArgs, add_credentials, interrupt,
    path_args::PathArgs,
    progress::{finish, report},
    storage, token_from_environment,
};
use crate::output::{self, diagnosis as text};
use analysis::diagnosis::{DiagnoseFlags, DiagnosisSpec};
use model::{Capability, Target};
use runner::{Progress, diagnose};

const EXAMPLES: &str = "\
Examples:
  goodput diagnose nas                        Both ways, against goodput or iperf3 on nas
  goodput diagnose nas --app sftp://me@nas    Is it the network or the application?
  goodput diagnose far.example --via router   Which part of the path limits?
  goodput diagnose sftp://me@nas              What can be told without a test server

It takes about 20 s each way, fills the path meanwhile, and changes nothing on either host.
With GOODPUT_TOKEN set, each --via server that allows it also tests the segment after it.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DiagnoseArgs {
    #[arg(help = super::target_help(|scheme| scheme.can(Capability::Ip)))]
    target: String,
    /// Also time a real transfer from this file server: a download, or with --up an upload
    #[arg(long, value_name = "URL")]
    app: Option<String>,
    /// A test server along the way, nearest first; up to 8
    #[arg(long, value_name = "TARGET")]
    via: Vec<String>,
    /// Send no UDP, which is gentler on other traffic and tells less
    #[arg(long)]
    no_udp: bool,
    #[command(flatten)]
    plan: PathArgs<DiagnoseFlags>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    unit: super::UnitFlag,
}

impl DiagnoseArgs {
    pub fn run(self) -> Outcome {
        let mut spec = self.spec()?;
        output::warn_all(&spec.request.warnings);
        add_credentials(&mut spec.request)?;
        spec.app.iter_mut().try_for_each(add_credentials)?;
        let cancel = interrupt();
        if self.output.is_text() {
            output::note(format_args!("Diagnosing {}", spec.request.target));
        }
        let mut diagnosis = diagnose(&spec, &cancel, &mut |progress| {
            report(&progress, &self.output, &cancel, || {
                if let Progress::Experiment(experiment) = progress {
                    output::note(text::experiment(experiment));
                }
            });
        });
        let recorder = storage::recorder(!self.output.no_save && diagnosis.error.is_none());
        let saved = recorder.record_diagnosis(&mut diagnosis);
        let described =
            diagnosis.error.is_none().then(|| format!("\n{}", text::describe(&diagnosis)));
        let error = diagnosis.error.as_deref();
        let outcome = finish(&diagnosis, described, &diagnosis.warnings, error, &self.output);
        match saved.as_ref().map(output::saved_line) {
            Some(line) if self.output.is_text() => output::say(format_args!("\n{line}")),
            Some(line) => output::note(line),
            None => {}
        }
        outcome
    }

    /// What the flags ask for. It never prompts, so a login still lacks its password.
    pub fn spec(&self) -> Result<DiagnosisSpec, Failure> {
        let parse = |text: &str, flag: &str| {
            text.parse::<Target>().map_err(|error| Failure::usage(format_args!("{flag}{error}")))
        };
        let target = parse(&self.target, "")?;
        let app = self.app.as_deref().map(|url| parse(url, "--app: ")).transpose()?;
        let vias = self.via.iter().map(|via| parse(via, "--via: ")).collect::<Result<_, _>>()?;
        let spec = DiagnosisSpec::new(target, &self.plan.settings, app, vias);
        let (no_udp, token) = (self.no_udp, token_from_environment());
        Ok(DiagnosisSpec { no_udp, token, ..spec.map_err(Failure::usage)? })
    }
}
