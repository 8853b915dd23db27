//! `/probe`: runs a named plan against an allowed target, in the manner of the blackbox exporter.

use super::exposition::{Exposition, Labels};
use engine::Cancel;
use model::{
    Directions, Event, Flow, Plan, Request, Run, Target, Transactions, settings::Settings,
    text::printable, units,
};
use protocols::{
    http::{self, Response},
    server::{Connection, Context, third_party::ThirdParty},
};
use runner::measure;
use std::{
    collections::BTreeMap,
    str::FromStr,
    sync::{Mutex, MutexGuard, TryLockError},
    time::{Duration, Instant},
};

const DEFAULT_PLAN: &str = "default:time=3";
/// Prometheus's own default, for a caller that names none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Left of the scrape timeout for stopping a test and answering.
const MARGIN: Duration = Duration::from_millis(500);

#[derive(Debug, Clone)]
pub struct NamedPlan {
    name: String,
    settings: Settings,
}

impl FromStr for NamedPlan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, list) = text
            .split_once(':')
            .filter(|(name, _)| !name.is_empty())
            .ok_or("write it as NAME:SETTING,..., such as udp:udp,rate=10M,time=2")?;
        let mut settings = Settings::default();
        for setting in list.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let (setting, value) = setting.split_once('=').unwrap_or((setting, ""));
            settings
                .set(setting.trim_start_matches('-'), value)
                .map_err(|error| error.to_string())?;
        }
        let plan = settings.request(Target::default()).map_err(|error| error.to_string())?.plan;
        match ThirdParty::shape_of(&plan) == plan {
            true => Ok(Self { name: name.into(), settings }),
            false => Err("a probe's plan may only shape the traffic: no files, addresses, logins, checks or timeout".into()),
        }
    }
}

pub struct Prober {
    plans: BTreeMap<String, Settings>,
    running: Mutex<()>,
}

impl Prober {
    pub fn new(plans: &[NamedPlan]) -> Self {
        let plans = DEFAULT_PLAN.parse().into_iter().chain(plans.iter().cloned());
        Self {
            plans: plans.map(|plan: NamedPlan| (plan.name, plan.settings)).collect(),
            running: Mutex::new(()),
        }
    }

    pub fn respond(
        &self,
        context: &Context,
        connection: &Connection,
        asked: &http::Request,
    ) -> Response {
        let began = Instant::now();
        let timeout = asked
            .header("x-prometheus-scrape-timeout-seconds")
            .and_then(|text| units::parse_time(text).ok());
        let budget = timeout
            .unwrap_or(DEFAULT_TIMEOUT)
            .min(context.config.limits.duration + MARGIN)
            .saturating_sub(MARGIN);
        let request = match self.permit(context, asked, budget) {
            Ok(request) => request,
            Err((status, reason)) => {
                context.refused(connection.remote, &reason);
                return Response::text(status, reason);
            }
        };
        // A queued probe is not an idle connection, and must not be evicted as such.
        context.adopt(connection.remote);
        let (deadline, last_start) =
            (began + budget, began + (budget - planned_time(&request.plan)));
        let Some(_guard) = self.wait_for_lock(last_start, &context.cancel) else {
            return Response::text(
                503,
                "other probes took this one's time; scrape less often, or allow a longer timeout",
            );
        };
        match context
            .admit(connection.remote, &request.plan, true, &mut |_| Instant::now() < last_start)
        {
            Ok(slot) => {
                let mut run = run_until(deadline, &request, context);
                slot.note_overlap(&mut run);
                figures(&run, began.elapsed()).into_response()
            }
            Err(refusal) => Response::text(503, refusal),
        }
    }

    fn permit(
        &self,
        context: &Context,
        asked: &http::Request,
        budget: Duration,
    ) -> Result<Request, (u16, String)> {
        let config = &context.config;
        let policy = config.third_party.as_ref().ok_or((403, ThirdParty::OFF.to_owned()))?;
        if !asked.credentials("Bearer").is_some_and(|token| policy.is_token(token)) {
            context.cancel.sleep(MARGIN);
            return Err((
                401,
                "a probe needs the server's token, as 'Authorization: Bearer TOKEN'".into(),
            ));
        }
        let bad = |reason: &dyn std::fmt::Display| (400, reason.to_string());
        let target: Target =
            asked.parameter("target").unwrap_or_default().parse().map_err(|error| bad(&error))?;
        let name = asked.parameter("plan").or(asked.parameter("module")).unwrap_or("default");
        let known = || self.plans.keys().cloned().collect::<Vec<_>>().join(", ");
        let settings = self.plans.get(name).ok_or_else(|| {
            bad(&format_args!("no plan is named '{}'; there are: {}", printable(name, 40), known()))
        })?;
        let plan = settings.request(target.clone()).map_err(|error| bad(&error))?.plan;
        if planned_time(&plan) >= budget {
            let needed = units::format_time((planned_time(&plan) + MARGIN).as_secs_f64());
            return Err(bad(&format_args!(
                "the plan '{name}' needs a scrape timeout of more than {needed}"
            )));
        }
        policy.permit(&target, &plan, &config.local, &config.limits).map_err(|reason| (403, reason))
    }

    fn wait_for_lock(&self, last_start: Instant, cancel: &Cancel) -> Option<MutexGuard<'_, ()>> {
        loop {
            match self.running.try_lock() {
                Ok(running) => return Some(running),
                Err(TryLockError::Poisoned(running)) => return Some(running.into_inner()),
                Err(TryLockError::WouldBlock)
                    if Instant::now() < last_start && cancel.sleep(Duration::from_millis(20)) => {}
                Err(TryLockError::WouldBlock) => return None,
            }
        }
    }
}

fn planned_time(plan: &Plan) -> Duration {
    (plan.omit + plan.time.unwrap_or_default())
        * if plan.direction == Directions::Both { 2 } else { 1 }
}

/// Measures on a thread of its own, so that the answer keeps to the deadline even where
/// stopping the test takes longer.
fn run_until(deadline: Instant, request: &Request, context: &Context) -> Run {
    let (stop, (done, result)) = (Cancel::new(), std::sync::mpsc::channel());
    let (mut log, own, cancel) = (context.watch(), request.clone(), stop.clone());
    let spawned = context.spawn(move || {
        drop(done.send(measure(&own, &cancel, &mut |event: &Event| log.event(event))))
    });
    while spawned.is_ok() && !context.cancel.is_cancelled() && Instant::now() < deadline {
        if let Ok(run) = result.recv_timeout(Cancel::CHECK_EVERY) {
            return run;
        }
    }
    stop.cancel();
    let mut run = Run::new(
        session::new_id(),
        jiff::Timestamp::now(),
        model::Role::Client,
        String::new(),
        request,
    );
    run.fail(
        model::ErrorCode::TimedOut,
        "the probe did not finish within the scrape timeout".into(),
    );
    run
}

type Figure<T = Flow> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const TRANSACTION_FIGURES: [Figure<Transactions>; 4] = [
    ("probe_transactions_per_second", "Requests answered.", |all| Some(all.per_second)),
    ("probe_transaction_seconds", "Median time of a request.", |all| all.median_seconds),
    ("probe_transaction_p99_seconds", "99th percentile of that time.", |all| all.p99_seconds),
    ("probe_transaction_loss_ratio", "Share of requests unanswered.", |all| {
        Some(all.loss_percent()? / 100.0)
    }),
];

const FIGURES: [Figure; 8] = [
    ("probe_rate_bytes_per_second", "Payload delivered; times 8 for bit/s.", |flow| {
        Some(flow.total.bits_per_second / 8.0)
    }),
    ("probe_received_bytes", "Payload that arrived.", |flow| {
        Some(flow.total.received_bytes? as f64)
    }),
    ("probe_retransmits", "TCP retransmits.", |flow| {
        Some(flow.total.tcp.as_ref()?.retransmits? as f64)
    }),
    ("probe_loss_ratio", "Share of UDP datagrams lost.", |flow| {
        Some(flow.total.udp.as_ref()?.loss_percent()? / 100.0)
    }),
    ("probe_jitter_seconds", "RFC 3550 jitter.", |flow| flow.total.udp.as_ref()?.jitter_seconds),
    ("probe_idle_latency_seconds", "Median round trip before the load.", |flow| {
        Some(flow.latency?.before()?.median_seconds)
    }),
    ("probe_loaded_latency_seconds", "Median round trip under load.", |flow| {
        Some(flow.latency?.loaded?.median_seconds)
    }),
    ("probe_loaded_latency_p99_seconds", "99th percentile of the round trip under load.", |flow| {
        Some(flow.latency?.loaded?.p99_seconds)
    }),
];

fn figures(run: &Run, took: Duration) -> Exposition {
    let mut page = Exposition::default();
    page.add_one(
        "probe_success",
        "Whether the test ran to its end.",
        f64::from(u8::from(run.is_complete())),
    );
    page.add_one(
        "probe_duration_seconds",
        "Time that the probe took, with waiting.",
        took.as_secs_f64(),
    );
    // Part of a test is not the plan's figure.
    let flows = || run.flows().filter(|_| run.is_complete());
    for (name, help, figure) in FIGURES {
        let sample = |(direction, flow): (model::Direction, &Flow)| {
            Some((vec![("direction", direction.name().to_owned())], figure(flow)?))
        };
        page.add(name, help, flows().filter_map(sample));
    }
    let transactions = run.transactions.as_ref().filter(|_| run.is_complete());
    for (name, help, figure) in TRANSACTION_FIGURES {
        page.add(name, help, transactions.and_then(figure).map(|value| (Labels::new(), value)));
    }
    let codes: std::collections::BTreeSet<Labels> =
        run.warnings.iter().map(|warning| vec![("code", warning.code.clone())]).collect();
    page.add(
        "probe_warning",
        "A warning of the test, by its code.",
        codes.into_iter().map(|labels| (labels, 1.0)),
    );
    page
}
