//! The flags of studies, and the design that they ask for.

use crate::cli::{Failure, Outcome, OutputArgs, PlanArgs};
use clap::value_parser;
use model::{
    Metric, Target,
    series::{Design, Vary},
    settings::Settings,
    units,
};
use runner::study::MAX_RUNS;
use std::time::Duration;

const REPEAT_UNTIL: u32 = 30;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Repeats")]
pub struct RepeatArgs {
    /// Runs of each target and setting; with --until, the most [default: 3 for sweep, 5 for
    /// compare, 30 with --until]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_RUNS)))]
    repeat: Option<u32>,
    /// Repeat until the 95% interval lies within this much of the mean (2%)
    #[arg(long, value_name = "PERCENT", value_parser = parse_until)]
    until: Option<f64>,
    /// Runs of each target and setting that come first and are not kept
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(MAX_RUNS)))]
    warmup: Option<u32>,
    /// Wait this long between runs
    #[arg(long, value_name = "TIME", value_parser = units::parse_time)]
    pause: Option<Duration>,
    /// Go on with an interrupted study: its id, or 'last'
    #[arg(long, value_name = "ID")]
    pub(super) resume: Option<String>,
    /// What to compare by: rate, latency, loss, retransmits or transactions [default: rate; with
    /// --rr or --crr transactions, and latency if they have --per-second or --load]
    #[arg(long)]
    metric: Option<Metric>,
    #[command(flatten)]
    unit: crate::cli::UnitFlag,
}

fn parse_until(text: &str) -> Result<f64, String> {
    match units::parse_percent(text).map_err(|error| error.to_string())? {
        0.0 => Err("no interval is that tight; try 2%".into()),
        percent => Ok(percent),
    }
}

/// What a command line asks to be measured, before it is checked.
pub struct StudyArgs {
    pub targets: Vec<Target>,
    pub settings: Settings,
    pub vary: Vec<Vary>,
    pub default_repeat: u32,
}

impl StudyArgs {
    /// Targets come as text, because clap would repeat a bad one with any password in it.
    pub fn new(targets: &[String], plan: &PlanArgs, default_repeat: u32) -> Result<Self, Failure> {
        let targets = targets.iter().map(|target| target.parse().map_err(Failure::usage));
        let (targets, settings) = (targets.collect::<Result<_, _>>()?, plan.settings.clone());
        Ok(Self { targets, settings, vary: Vec::new(), default_repeat })
    }
}

impl RepeatArgs {
    /// Whether `goodput test` is to make a series rather than one run.
    pub fn is_study(&self, output: &OutputArgs) -> bool {
        let counted = self.repeat.or(self.warmup).is_some() || self.until.is_some();
        counted || self.resume.is_some() || self.metric.is_some() && output.is_text()
    }

    /// `goodput test` as a study.
    pub fn run(&self, targets: &[String], plan: &PlanArgs, output: &OutputArgs) -> Outcome {
        super::run(StudyArgs::new(targets, plan, 1), self, output)
    }

    /// `design` with the flags that were given in place of its own values.
    fn applied_to(&self, design: Design) -> Result<Design, String> {
        let design = Design {
            repeat: self.repeat.unwrap_or(design.repeat),
            warmup: self.warmup.unwrap_or(design.warmup),
            pause_seconds: self.pause.map_or(design.pause_seconds, |pause| pause.as_secs_f64()),
            until_percent: self.until.or(design.until_percent),
            metric: self.metric.unwrap_or(design.metric),
            ..design
        };
        match design.until_percent.is_some() && design.repeat < 2 {
            true => Err("--until needs --repeat 2 or more: that is its limit of runs".into()),
            false => Ok(design),
        }
    }

    pub fn design(&self, asked: StudyArgs) -> Result<Design, String> {
        let settings = asked.settings.iter().map(|(name, value)| (name.into(), value.into()));
        let has = |names: [&str; 2]| {
            names.iter().any(|name| {
                asked.settings.has(name) || asked.vary.iter().any(|vary| vary.name == *name)
            })
        };
        let metric = match (has(["rr", "crr"]), has(["per-second", "load"])) {
            (false, _) => Metric::Rate,
            (true, false) => Metric::Transactions,
            (true, true) => Metric::Latency,
        };
        self.applied_to(Design {
            metric,
            has_secrets: asked.targets.iter().any(|t| t.password.is_some() || t.query.is_some()),
            targets: asked.targets,
            settings: settings.collect(),
            vary: asked.vary,
            repeat: if self.until.is_some() { REPEAT_UNTIL } else { asked.default_repeat },
            ..Design::default()
        })
    }

    /// How often to run may change when a study is resumed. What to run may only be said again.
    pub(super) fn resumed_design(
        &self,
        asked: StudyArgs,
        mut stored: Design,
    ) -> Result<Design, String> {
        let differs = |what: &str| {
            Err(format!("the study being resumed was begun with other {what}; leave that out"))
        };
        let shown = |targets: &[Target]| targets.iter().map(Target::to_string).collect::<Vec<_>>();
        let is_stored = |(name, value): &(&str, &str)| {
            stored.settings.iter().any(|(n, v)| (n.as_str(), v.as_str()) == (*name, *value))
        };
        if let Some((name, _)) = asked.settings.iter().find(|setting| !is_stored(setting)) {
            return differs(&format!("settings than this --{name}"));
        }
        if !asked.vary.is_empty() && asked.vary != stored.vary {
            return differs("values than this --vary");
        }
        if asked.targets.is_empty() && stored.has_secrets {
            return Err("a target's password or query is never stored; give the targets again, \
                        with --resume"
                .into());
        }
        if !asked.targets.is_empty() {
            if shown(&asked.targets) != shown(&stored.targets) {
                return differs(&format!("targets ({})", shown(&stored.targets).join(" ")));
            }
            stored.targets = asked.targets;
        }
        self.applied_to(stored)
    }
}
