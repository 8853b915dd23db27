//! A prediction in words: what it rests on, what weakens it, and what to run when there is none.

use super::format::{flags, labelled, local_time, sanitized};
use analysis::predict::{Prediction, Sample, Weighting};
use history::{NetworkPath, Pool, Store};
use jiff::Timestamp;
use model::{
    Direction, Target, Warning,
    text::counted,
    units::{format_asked_size, format_percent, format_rate, format_time},
};
use runner::storage::basis::{PathMatch, TransferSpec, is_rate_limited};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

const STALE_SECONDS: f64 = 30.0 * 86_400.0;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Prediction")]
pub struct PredictionResult {
    #[serde(flatten)]
    pub prediction: Prediction,
    pub target: Target,
    pub bytes: u64,
    pub direction: Direction,
    pub path: NetworkPath,
    pub settings: BTreeMap<String, String>,
    pub warnings: Vec<Warning>,
    pub error: Option<String>,
}

pub fn answer(answer: &PredictionResult, pools: &[(Pool, PathMatch)]) -> String {
    let PredictionResult { prediction: p, target, .. } = answer;
    let way = if answer.direction == Direction::Up { "to" } else { "from" };
    let range = match p.low_seconds.zip(p.high_seconds) {
        Some((low, high)) => format!("{} to {}", format_time(low), format_time(high)),
        None => "unknown from one run; test again with --repeat 5".into(),
    };
    let (first, last) = (local_time(p.first_run_time), local_time(p.last_run_time));
    let when = if first == last { format!("at {last}") } else { format!("from {first} to {last}") };
    let settings = match flags(&answer.settings) {
        flags if flags.is_empty() => String::new(),
        flags => format!(" with{flags}"),
    };
    let record = p.backtest.map_or("unknown until there are three runs".into(), |test| {
        format!(
            "off by {} (median) on {}; {} inside the range",
            format_percent(test.median_error_percent),
            counted(test.runs as u64, "past run"),
            test.within_range
        )
    });
    let others = pools.iter().filter(|(pool, _)| {
        pool.path == answer.path
            && pool.setup.settings != answer.settings
            && !is_rate_limited(&pool.setup)
    });
    let others = others.take(3).map(|(pool, _)| settings_text(pool));
    let (startup, rate) = (format_time(p.startup_seconds), format_rate(p.bits_per_second));
    let rows = [
        ("80% range", Some(range)),
        ("Breakdown", Some(format!("{startup} of start-up, and the size at {rate}"))),
        ("Based on", Some(format!("{}{settings}, {when}", counted(p.based_on as u64, "run")))),
        ("Path", Some(answer.path.to_string())),
        ("Weights", Some(weights(p.weighting).into())),
        ("Backtest", Some(record)),
        ("Also measured", others.reduce(|all, other| format!("{all}; {other}"))),
        (
            "Left out",
            target.scheme.is_peer().then(|| "disks and the copying program's own limits".into()),
        ),
    ];
    let size = format_asked_size(answer.bytes);
    format!("{size} {way} {target} will take about {}\n\n", format_time(p.seconds))
        + &labelled(rows)
}

fn weights(weighting: Weighting) -> &'static str {
    match (weighting.recent, weighting.time_of_day) {
        (false, false) => "equal; the runs show no trend or daily pattern to rely on",
        (true, false) => "recent runs count most, since that predicted the past runs better",
        (false, true) => "runs at the same time of day count most",
        (true, true) => "recent runs at the same time of day count most",
    }
}

fn settings_text(pool: &Pool) -> String {
    let flags = flags(&pool.setup.settings);
    let settings = if flags.is_empty() { "the default settings" } else { flags.trim_start() };
    format!("{settings} ({})", counted(pool.runs.into(), "run"))
}

pub fn warnings(
    prediction: &Prediction,
    samples: &[Sample],
    pool: &Pool,
    path_match: PathMatch,
    size_bytes: u64,
    rate_was_given: bool,
) -> Vec<Warning> {
    let short = samples.iter().filter(|s| s.too_short && s.bytes * 2.0 < size_bytes as f64).count();
    let age = Timestamp::now().duration_since(prediction.last_run_time).as_secs_f64();
    let path = sanitized(&pool.path.to_string());
    let conditions = [
        (
            "path-unconfirmed",
            path_match == PathMatch::LinkUnknown,
            format!("the runs do not say which link they used; check that {path} is your path"),
        ),
        (
            "path-unconfirmed",
            path_match == PathMatch::Unreachable,
            format!("there is no route to the target just now, so this is for the path {path}"),
        ),
        (
            "rate-limited",
            is_rate_limited(&pool.setup) && !rate_was_given,
            "the runs had a rate limit, so this is for a transfer with the same limit; test \
             without it to see what the path can do"
                .into(),
        ),
        (
            "short-runs",
            2 * short > samples.len(),
            "the runs were too short to show a steady rate; test again with --time 10".into(),
        ),
        (
            "old-runs",
            age > STALE_SECONDS,
            format!("the newest run is {:.0} days old; test again", age / 86_400.0),
        ),
    ];
    let holding = conditions.into_iter().filter(|(_, applies, _)| *applies);
    holding.map(|(code, _, message)| Warning { code: code.into(), message }).collect()
}

pub fn test_to_run(target: &Target, spec: &TransferSpec) -> String {
    let settings = spec.settings.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let target = target.to_string();
    let plain = target.chars().all(|c| c.is_alphanumeric() || ":/@._-%".contains(c));
    let target = if plain { target } else { format!("'{}'", target.replace('\'', r"'\''")) };
    format!(
        "goodput test {target} --{}{} --time 10 --repeat 5",
        spec.direction.name(),
        flags(settings)
    )
}

/// Which test to run, and which stored runs come nearest.
pub fn no_data(
    store: &Store,
    target: &Target,
    spec: &TransferSpec,
    pools: &[(Pool, PathMatch)],
) -> Result<String, history::Error> {
    let mut text = format!(
        "no comparable run is stored for {target} on this path; measure it first:\n  {}",
        test_to_run(target, spec)
    );
    for (pool, path_match) in pools.iter().filter(|(pool, _)| pool.setup.port == spec.port).take(3)
    {
        let flag = match store.pool_runs(pool, 1)?.first() {
            _ if *path_match != PathMatch::Other
                && spec.allows_setup(pool)
                && !spec.allows(pool) =>
            {
                format!("--{}", pool.path.direction.name())
            }
            Some(run) if !spec.allows(pool) || *path_match == PathMatch::Other => {
                format!("--like {}", run.id)
            }
            _ => continue,
        };
        let stored = sanitized(&format!("{}, {}", pool.path, settings_text(pool)));
        text += &format!("\nor add {flag} to use {stored}");
    }
    Ok(text)
}
