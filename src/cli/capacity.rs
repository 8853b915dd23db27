//! `goodput capacity`.

use super::{
    Failure, Outcome, OutputArgs, add_credentials, interrupt,
    path_args::PathArgs,
    progress::{finish, report},
};
use crate::output;
use analysis::capacity::Options;
use model::Capability;
use model::{Plan, Request, Target, settings::Flags, units};
use runner::{Progress, find_capacity};
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  goodput capacity nas                      Towards goodput or iperf3 on nas
  goodput capacity nas --down --loss 0.1%   From it, with a stricter threshold
  goodput capacity nas --max-rate 200M      Never send faster than this

It fills the path for some seconds, which disturbs other traffic. The result is not kept in the
history.";

const MIN_RATE: u64 = 64_000;
const STEP_TIMES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(200)..=Duration::from_secs(60);

pub struct CapacityFlags;

impl Flags for CapacityFlags {
    const COMMAND: &str = "capacity";
    const OWN: &[(&str, Option<&str>)] = &[
        ("up", Some("Send to the far end [default]")),
        ("down", Some("Receive from the far end")),
        ("udp", Some("Changes nothing: the search always uses UDP")),
        ("length", Some("Payload of each datagram [default: what fits in a packet]")),
        ("copy", None),
    ];
    const INSTEAD: &[(&str, &str)] = &[
        ("max-loss", "--loss"),
        ("time", "--step-time"),
        ("rate", "--max-rate"),
        ("both", "--up, and then --down"),
    ];
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CapacityArgs {
    #[arg(help = super::target_help(|scheme| scheme.is_peer() && scheme.can(Capability::Ip)))]
    target: String,
    /// Never send faster than this, from 64k
    #[arg(long, value_name = "RATE", value_parser = max_rate)]
    max_rate: Option<u64>,
    /// The loss that still passes, up to 50%
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = loss)]
    loss: f64,
    /// Length of each step, from 200ms to 60s; the last is three times as long [default: 0.6s to 1.5s]
    #[arg(long, value_name = "TIME", value_parser = step_time)]
    step_time: Option<Duration>,
    #[command(flatten)]
    plan: PathArgs<CapacityFlags>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    unit: super::UnitFlag,
}

fn within<T>(
    parsed: Result<T, units::UnitError>,
    fits: impl Fn(&T) -> bool,
    range: &str,
) -> Result<T, String> {
    Some(parsed.map_err(|error| error.to_string())?).filter(fits).ok_or(format!("must be {range}"))
}

fn max_rate(text: &str) -> Result<u64, String> {
    within(units::parse_rate(text), |rate| *rate >= MIN_RATE, "at least 64k")
}

fn loss(text: &str) -> Result<f64, String> {
    within(units::parse_percent(text), |percent| *percent <= 50.0, "from 0 to 50%")
}

fn step_time(text: &str) -> Result<Duration, String> {
    within(units::parse_time(text), |time| STEP_TIMES.contains(time), "from 200ms to 60s")
}

impl CapacityArgs {
    /// What the flags ask for. It never prompts, so a login still lacks its password.
    pub fn asked(&self) -> Result<(Request, Options), Failure> {
        self.plan.check()?;
        let target: Target = self.target.parse().map_err(Failure::usage)?;
        if !target.scheme.can(Capability::Ip) {
            return Err(Failure::usage(
                "capacity needs UDP; measure this target with 'goodput test'",
            ));
        } else if !target.scheme.is_peer() || target.is_multicast() {
            return Err(Failure::usage(
                "capacity needs a test server as the target; for a file server use 'goodput diagnose'",
            ));
        }
        let request = self.plan.request(target, &["udp"])?;
        if request.plan.length_bytes.is_some_and(|bytes| !Plan::DATAGRAM_BYTES.contains(&bytes)) {
            return Err(Failure::usage("--length must be from 16 to 65507 bytes for UDP"));
        }
        let options = Options {
            direction: request.plan.direction.each()[0],
            max_bits_per_second: self.max_rate,
            loss_percent: self.loss,
            step_seconds: self.step_time.map(|time| time.as_secs_f64()),
        };
        Ok((request, options))
    }

    pub fn run(self) -> Outcome {
        let (mut request, options) = self.asked()?;
        output::warn_all(&request.warnings);
        add_credentials(&mut request)?;
        let cancel = interrupt();
        let capacity = find_capacity(&request, options, &cancel, &mut |progress| {
            report(&progress, &self.output, &cancel, || match &progress {
                Progress::Tcp { bits_per_second } => {
                    output::say(output::capacity::heading(
                        &request.target,
                        options,
                        *bits_per_second,
                    ));
                }
                Progress::Step(step) => output::say(output::capacity::step(step)),
                _ => {}
            });
        });
        let text = output::capacity::result(&capacity);
        finish(&capacity, text, &capacity.warnings, capacity.error.as_deref(), &self.output)
    }
}
