//! `goodput diagnose`.

use super::{
    Failure, Outcome, OutputArgs, add_credentials, interrupt,
    path_args::{Flags, PathArgs},
    progress::{finish, report},
    storage, token_from_environment,
};
use crate::output::{self, diagnosis as text};
use analysis::diagnosis::DiagnosisSpec;
use model::Capability;
use model::{Directions, Request, Target};
use runner::{Progress, diagnose};

const EXAMPLES: &str = "\
Examples:
  goodput diagnose nas                        Both ways, against goodput or iperf3 on nas
  goodput diagnose nas --app sftp://me@nas    Is it the network or the application?
  goodput diagnose far.example --via router   Which part of the path limits?
  goodput diagnose sftp://me@nas              What can be told without a test server

It takes about 20 s each way, fills the path meanwhile, and changes nothing on either host.
With GOODPUT_TOKEN set, each --via server that allows it also tests the segment after it.";

const MAX_VIAS: usize = 8;
const TCP_SECONDS: std::ops::RangeInclusive<f64> = 1.0..=60.0;
const FOR_TEST_SERVERS: [&str; 5] =
    ["username", "server-key", "pkcs1-padding", "exclusive", "data-port"];
const FOR_FILE_SERVERS: [&str; 3] = ["identity", "ssh-option", "ca-file"];

pub struct DiagnoseFlags;

impl Flags for DiagnoseFlags {
    const COMMAND: &str = "diagnose";
    const OWN: &[(&str, Option<&str>)] = &[
        ("up", Some("Only towards the far end")),
        ("down", Some("Only from the far end [default for a file]")),
        ("both", Some("Up, then down [default for a test server]")),
        (
            "time",
            Some("Length of each TCP test, from 1s to 60s [default: 3s to 7s, by the round trip]"),
        ),
        ("identity", Some("SSH private key, for sftp://")),
        ("ssh-option", None),
        ("ca-file", None),
        ("label", None),
        ("tag", None),
    ];
}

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
        self.plan.check()?;
        let parse = |text: &str, flag: &str| match text.parse::<Target>() {
            Ok(target) if !target.scheme.can(Capability::Ip) => Err(Failure::usage(format_args!(
                "{flag}a diagnosis needs an IP path; measure this target with 'goodput test'"
            ))),
            Ok(target) if !target.is_multicast() => Ok(target),
            Ok(_) => {
                Err(Failure::usage(format_args!("{flag}a multicast group cannot be diagnosed")))
            }
            Err(error) => Err(Failure::usage(format_args!("{flag}{error}"))),
        };
        let target = parse(&self.target, "")?;
        let app = self.app.as_deref().map(|url| parse(url, "--app: ")).transpose()?;
        let vias =
            self.via.iter().map(|via| parse(via, "--via: ")).collect::<Result<Vec<_>, _>>()?;
        let peer = target.scheme.is_peer();
        let errors = [
            (
                app.as_ref().is_some_and(|app| app.scheme.is_peer()),
                "--app needs the URL of a file server, such as sftp://me@host",
            ),
            (
                app.is_some() && !peer,
                "--app is compared with plain TCP, so the target must be a test server",
            ),
            (
                vias.iter().any(|via| !via.scheme.is_peer()),
                "--via needs a test server, such as HOST or iperf2://HOST",
            ),
            (vias.len() > MAX_VIAS, "--via can be given at most 8 times"),
        ];
        if let Some((_, message)) = errors.into_iter().find(|(applies, _)| *applies) {
            return Err(Failure::usage(message));
        }
        let mut request =
            self.plan.request(target, if app.is_some() { &FOR_FILE_SERVERS } else { &[] })?;
        if peer && !["up", "down"].iter().any(|name| self.plan.settings.has(name)) {
            request.plan.direction = Directions::Both;
        }
        let tcp_seconds = (self.plan.settings.has("time"))
            .then(|| request.plan.time.map_or(0.0, |time| time.as_secs_f64()));
        if tcp_seconds.is_some_and(|seconds| !TCP_SECONDS.contains(&seconds)) {
            return Err(Failure::usage("--time is the length of each TCP test, from 1s to 60s"));
        }
        let app = app.map(|app| self.app_request(app, &request)).transpose()?;
        // A login is for the target alone: it is never offered to a server along the way.
        let left_out = [&FOR_TEST_SERVERS[..], &FOR_FILE_SERVERS].concat();
        let vias = vias.into_iter().map(|via| self.plan.request(via, &left_out));
        let vias = vias.collect::<Result<_, _>>()?;
        let token = token_from_environment();
        Ok(DiagnosisSpec { request, app, vias, no_udp: self.no_udp, tcp_seconds, token })
    }

    fn app_request(&self, app: Target, network: &Request) -> Result<Request, Failure> {
        let mut left_out = FOR_TEST_SERVERS.to_vec();
        // Congestion control belongs to the sender, and a file server cannot be asked to change it.
        left_out.extend((network.plan.direction != Directions::Up).then_some("congestion"));
        self.plan.request(app, &left_out)
    }
}
