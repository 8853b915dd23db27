//! `goodput predict`: how long a transfer will take, from the runs stored for its path.

use super::{Exit, Failure, Outcome, history::print, storage::HISTORY};
use crate::output::{
    self,
    history::prediction::{self as text, PredictionResult},
};
use analysis::predict::{Sample, predict};
use history::{Moment, Pool, Setup, Store};
use jiff::{Timestamp, ZonedDateTime};
use model::{ErrorCode, Request, Target, settings::Settings, units::parse_size};
use runner::storage::basis::{self, LocalHost, PathMatch, TransferSpec};
use std::time::Duration;

/// The latest runs of a path that are read: three weeks of hourly tests.
const MAX_RUNS: u32 = 500;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const SETTINGS: &str = "Use runs with these settings";

#[derive(Debug, clap::Args)]
pub struct PredictArgs {
    /// Where the transfer goes to or comes from, as for 'goodput test'
    target: String,
    /// How much it moves (500G, 1.5TiB, 700MB)
    #[arg(long, alias = "bytes", value_parser = size)]
    size: u64,
    /// To the far end [default for a test server]
    #[arg(long, conflicts_with = "down")]
    up: bool,
    /// From the far end [default for a file]
    #[arg(long)]
    down: bool,
    /// When it starts (22:00, '2026-03-01 22:00') [default: now]
    #[arg(long, value_name = "DATE", value_parser = start_time)]
    at: Option<Timestamp>,
    /// Use the path and settings of this run, wherever this host is now
    #[arg(long, value_name = "ID", conflicts_with_all = ["streams", "window", "congestion", "rate"])]
    like: Option<String>,
    /// Print one JSON document
    #[arg(long, short = 'J')]
    json: bool,
    #[command(flatten)]
    unit: super::UnitFlag,
    /// Parallel streams
    #[arg(long, short = 'P', value_name = "N", help_heading = SETTINGS)]
    streams: Option<String>,
    /// Socket buffer size
    #[arg(long, value_name = "SIZE", help_heading = SETTINGS)]
    window: Option<String>,
    /// TCP congestion control
    #[arg(long, value_name = "NAME", help_heading = SETTINGS)]
    congestion: Option<String>,
    /// Rate limit; 0 is unlimited
    #[arg(long, value_name = "RATE", help_heading = SETTINGS)]
    rate: Option<String>,
}

/// No stored run fits.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct NoPrediction<'a> {
    seconds: (),
    low_seconds: (),
    high_seconds: (),
    based_on: u32,
    /// The command that would store one.
    test_to_run: String,
    error: &'a str,
    error_code: ErrorCode,
}

fn size(text: &str) -> Result<u64, String> {
    match parse_size(text).map_err(|error| error.to_string())? {
        0 => Err("must be more than 0".into()),
        bytes => Ok(bytes),
    }
}

fn start_time(text: &str) -> Result<Timestamp, String> {
    let now = ZonedDateTime::now();
    let dated = |text: &str| Moment::parse(text, &now).ok().filter(|_| text.contains('-'));
    let moment = dated(text).or_else(|| dated(&format!("{} {text:0>5}", now.date())));
    Ok(moment.ok_or("must be a time such as 22:00 or '2026-03-01 22:00'")?.start)
}

pub fn run(args: PredictArgs) -> Outcome {
    let (request, mut spec) = args.spec()?;
    let (target, store) = (&request.target, HISTORY.open()?);
    let resolve = || os::connect::resolve(&target.host, spec.port, None, LOOKUP_TIMEOUT, &|| false);
    let found = if target.scheme.can(model::Capability::Ip) { resolve() } else { Ok(Vec::new()) };
    let addresses: Vec<_> = found.iter().flatten().map(|address| address.ip()).collect();
    let pools = store.pools(target, &addresses)?.into_iter().filter(basis::is_transfer);
    let local = LocalHost {
        host_name: os::process::host_name(),
        addresses,
        link_toward: &os::link::toward,
    };
    let mut pools: Vec<_> = pools
        .map(|pool| {
            let path_match = local.path_match(&pool);
            (pool, path_match)
        })
        .collect();
    if let Some(id) = &args.like {
        let run = store.run(id)?;
        pools.retain(|(pool, _)| basis::contains(pool, &run));
        pools.iter_mut().for_each(|(_, path_match)| *path_match = PathMatch::Same);
        if let ([only], false) = (run.plan.direction.each(), args.up || args.down) {
            spec.direction = *only;
        }
        if spec.choose(&pools).is_none() {
            let (id, way) = (run.id, spec.direction.name());
            let message = format!("run {id} is no complete one-way TCP run {way} with {target}");
            return Err(Failure::failed(message).with_code(ErrorCode::NoData));
        }
    }
    let answer = match spec.choose(&pools) {
        Some((pool, path_match)) => answer(&store, pool, *path_match, target, &args)?,
        None => None,
    };
    let Some(answer) = answer else {
        let error = text::no_data(&store, target, &spec, &pools)?;
        if args.json {
            output::print_json(&NoPrediction {
                seconds: (),
                low_seconds: (),
                high_seconds: (),
                based_on: 0,
                test_to_run: text::test_to_run(target, &spec),
                error: &error,
                error_code: ErrorCode::NoData,
            });
        }
        return Err(Failure::failed(error));
    };
    answer.warnings.iter().for_each(|warning| output::warn(&warning.message));
    print(args.json, &answer, &text::answer(&answer, &pools));
    Ok(Exit::Measured)
}

impl PredictArgs {
    fn spec(&self) -> Result<(Request, TransferSpec), Failure> {
        let given = [
            ("streams", &self.streams),
            ("window", &self.window),
            ("congestion", &self.congestion),
            ("rate", &self.rate),
            ("up", &self.up.then(String::new)),
            ("down", &self.down.then(String::new)),
        ];
        let mut settings = Settings::default();
        for (name, value) in given.into_iter().filter_map(|(n, value)| Some((n, value.as_ref()?))) {
            settings.set(name, value).map_err(Failure::usage)?;
        }
        let target: Target = self.target.parse().map_err(Failure::usage)?;
        let request = settings.request(target).map_err(Failure::usage)?;
        let values = Setup::settings_of(&request.plan);
        let named = settings.iter().filter(|(name, _)| !["up", "down"].contains(name));
        let spec = TransferSpec {
            direction: request.plan.direction.each()[0],
            port: request.target.port_or_default(),
            settings: named.map(|(name, _)| (name.into(), values.get(name).cloned())).collect(),
        };
        Ok((request, spec))
    }
}

fn answer(
    store: &Store,
    pool: &Pool,
    path_match: PathMatch,
    target: &Target,
    args: &PredictArgs,
) -> Result<Option<PredictionResult>, history::Error> {
    let mut runs = store.pool_runs(pool, MAX_RUNS)?;
    // A server may treat its files differently, so runs of this very file come first.
    if runs.iter().any(|run| run.target.path == target.path) {
        runs.retain(|run| run.target.path == target.path);
    }
    let now = ZonedDateTime::now();
    let (zone, direction) = (now.time_zone(), pool.path.direction);
    let samples = runs.iter().filter_map(|run| Sample::of(run, direction, zone)).collect();
    let samples = Sample::representative(samples, args.size);
    let start = args.at.map_or(now.clone(), |time| time.to_zoned_datetime(zone.clone()));
    Ok(predict(&samples, args.size, &start).map(|prediction| PredictionResult {
        warnings: text::warnings(
            &prediction,
            &samples,
            pool,
            path_match,
            args.size,
            args.rate.is_some(),
        ),
        prediction,
        target: target.clone(),
        bytes: args.size,
        direction,
        path: pool.path.clone(),
        settings: pool.setup.settings.clone(),
        error: None,
    }))
}
