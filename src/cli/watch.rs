//! `goodput watch`.

use super::{
    Exit, Failure, Outcome, OutputArgs, interrupt, path_args::PathArgs, storage,
    terminal::read_password,
};
use crate::output::{
    self,
    watch::{event_words, learned_line, summary},
};
use model::{Capability, Request, Target, settings::Flags, units, watch::Watch};
use runner::watch::{MIN_BUDGET_BITS_PER_SECOND, Options, Progress, watch};

const EXAMPLES: &str = "\
Examples:
  goodput watch nas                       Until Ctrl-C: a line for each outage, loss, delay or slowdown
  goodput watch router nas --time 24h     Two paths for a day, to see which of them has the trouble
  goodput watch nas --budget 200k         On a metered line
  goodput report last -o timeline.html    The picture, also while it runs";

#[derive(Debug, Clone)]
struct WatchFlags;

impl Flags for WatchFlags {
    const COMMAND: &str = "watch";
    const OWN: &[(&str, Option<&str>)] = &[
        ("time", Some("How long to watch [default: until Ctrl-C]")),
        ("retry", Some("At the start, wait this long for a server that is not up yet")),
        ("timeout", Some("Give up on a step of connecting after this long [default: 10s]")),
        ("label", None),
        ("tag", None),
    ];
    const INSTEAD: &[(&str, &str)] = &[("rate", "--budget")];
    const NOT_SHARED: &[&str] =
        &["up", "down", "window", "congestion", "data-port", "affinity", "exclusive"];
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct WatchArgs {
    /// Hosts that run 'goodput serve', or any other host or target of 'goodput test'; up to 16
    // Strings, because clap would repeat a bad value, with any password in it.
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,
    /// The most to use on average, over all targets and both directions [default: under 3% of each path's rate]
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    budget: Option<u64>,
    #[command(flatten)]
    plan: PathArgs<WatchFlags>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    unit: super::UnitFlag,
}

impl WatchArgs {
    /// What the flags ask for. It never prompts, so a login still lacks its password.
    pub fn asked(&self) -> Result<(Vec<Request>, Options), Failure> {
        self.plan.check()?;
        if self.targets.len() > Watch::MAX_TARGETS {
            let limit = Watch::MAX_TARGETS;
            return Err(Failure::usage(format!(
                "a watch takes up to {limit} targets; start another for the rest"
            )));
        }
        let least = MIN_BUDGET_BITS_PER_SECOND * self.targets.len() as u64;
        if self.budget.is_some_and(|budget| budget < least) {
            let least = units::format_rate(least as f64);
            return Err(Failure::usage(format!(
                "--budget must be at least {least}, which the probes take"
            )));
        }
        let mut requests: Vec<Request> = Vec::new();
        for text in &self.targets {
            let target: Target = text.parse().map_err(Failure::usage)?;
            if !target.scheme.can(Capability::Ip)
                || target.is_multicast()
                || target.last_port.is_some()
            {
                return Err(Failure::usage(format!(
                    "{target} cannot be watched: name one host, and one port or none"
                )));
            } else if requests
                .iter()
                .any(|earlier| earlier.target.to_string() == target.to_string())
            {
                return Err(Failure::usage(format!("{target} is named twice")));
            }
            let logs_in = target.scheme.can(Capability::Iperf3Session);
            let left_out: &[_] =
                if logs_in { &[] } else { &["username", "server-key", "pkcs1-padding"] };
            requests.push(self.plan.request(target, left_out)?);
        }
        let time = requests[0].plan.time.filter(|_| self.plan.settings.has("time"));
        Ok((requests, Options { time, budget_bits_per_second: self.budget, is_followed: false }))
    }

    fn show(&self, progress: Progress) {
        match progress {
            Progress::Warning(warning) => output::warn(&warning.message),
            Progress::Saved(_) => {}
            _ if self.output.json_stream => output::say(output::json_line(&progress)),
            _ if self.output.json => {}
            Progress::Event(event) => output::say(event_words(event)),
            Progress::Ongoing(event) => output::note(event_words(event)),
            Progress::Learned(path) => output::note(learned_line(path)),
            Progress::Watch(_) => {}
        }
    }

    pub fn run(self) -> Outcome {
        let (mut requests, options) = self.asked()?;
        let user = requests.iter().find_map(|request| request.plan.username.as_deref());
        let password = user.map(read_password).transpose()?;
        requests.iter_mut().for_each(|request| request.plan.password.clone_from(&password));
        output::warn_all(&requests[0].warnings);
        if self.output.is_text() {
            let length = options.time.map_or("until Ctrl-C".into(), |time| {
                format!("for {}", units::format_duration(time))
            });
            let targets = Vec::from_iter(requests.iter().map(|request| request.target.to_string()));
            output::note(format_args!("Watching {} {length}", targets.join(", ")));
        }
        let (cancel, recorder) = (interrupt(), storage::recorder(!self.output.no_save));
        let seen = watch(&requests, options, recorder, &cancel, &mut |progress| {
            self.show(progress);
            if output::has_failed() {
                cancel.cancel();
            }
        });
        if self.output.json_stream {
            self.show(Progress::Watch(&seen));
        } else if self.output.json {
            output::print_json(&seen);
        } else if seen.error.is_none() {
            output::say(format_args!("\n{}", summary(&seen)));
        }
        if let Some(error) = &seen.error {
            return Err(Failure::failed(error));
        }
        if recorder.is_enabled() && !runner::storage::has_failed_to_save(&seen.warnings) {
            output::note(format_args!(
                "Saved as {0}. For the timeline: goodput report {0} -o watch.html",
                seen.id
            ));
        }
        Ok(Exit::Measured)
    }
}
