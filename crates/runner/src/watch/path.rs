//! One target of a watch: finds what can answer probes there, and keeps at it through outages.

use super::{Update, connects, observer::Observer, pings, route, session, trains::Trains};
use ::session::{Error, ErrorCode};
use analysis::events::Fate;
use engine::Cancel;
use model::{Capability, Request, watch::WatchMethod};
use protocols::iperf3::watch::WatchSession;
use std::{
    thread,
    time::{Duration, Instant},
};

const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// In an outage each try is short, so that its end is seen soon.
const RECONNECT_TIMEOUT: Duration = Duration::from_millis(900);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const UNREACHED_PAUSE: Duration = Duration::from_secs(2);

/// `budget` is in bit/s, each way.
pub(super) fn watch(
    request: &Request,
    budget: Option<f64>,
    mut observer: Observer,
    cancel: &Cancel,
) {
    let (began, mut said) = (Instant::now(), false);
    thread::scope(|scope| {
        let mut on_answer = |observer: &mut Observer, method| {
            observer.begin(method);
            let (reporter, fallback) = (observer.reporter.clone(), observer.reporter.clone());
            let unseen = |error: &Error| format!("a changed route cannot be seen: {error}");
            let trace = move || {
                let failure = route::run(request, reporter.clone(), cancel)
                    .err()
                    .filter(|error| !error.is_interrupted());
                failure.iter().for_each(|error| reporter.warn("cannot-see", unseen(error)));
            };
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, trace) {
                fallback.warn("cannot-see", unseen(&Error::cannot("start a thread")(error)));
            }
        };
        while let Err(error) = attempt(request, budget, &mut observer, cancel, &mut on_answer) {
            let gives_up = began.elapsed() >= request.plan.retry.unwrap_or_default();
            if gives_up && !error.is_interrupted() && !std::mem::replace(&mut said, true) {
                observer.reporter.send(Update::Unreached(error));
            }
            if !cancel.sleep(UNREACHED_PAUSE) {
                break;
            }
        }
    });
    observer.finish();
}

/// Watches until it is cancelled, or fails at the start.
fn attempt(
    request: &Request,
    budget: Option<f64>,
    observer: &mut Observer,
    cancel: &Cancel,
    on_answer: &mut dyn FnMut(&mut Observer, WatchMethod),
) -> Result<(), Error> {
    let (target, plan) = (&request.target, &request.plan);
    let timeout = if plan.has_own_timeout() { plan.timeout } else { FIRST_CONNECT_TIMEOUT };
    let failure = match target
        .scheme
        .can(Capability::Iperf3Session)
        .then(|| WatchSession::open(request, timeout, cancel))
    {
        Some(Ok(first)) => {
            on_answer(observer, WatchMethod::Goodput);
            keep_sessions(first, request, budget, observer, cancel);
            return Ok(());
        }
        Some(Err(error)) => Some(error),
        None => None,
    };
    let is_there = |code| {
        matches!(
            code,
            ErrorCode::Unsupported
                | ErrorCode::Busy
                | ErrorCode::UdpUnanswered
                | ErrorCode::Protocol
        )
    };
    // A bare host may be any host, but a port that was named and is closed is a mistake.
    let is_bare = target.port.is_none() && plan.retry.is_none();
    let is_absent =
        |code| matches!(code, ErrorCode::Refused | ErrorCode::TimedOut | ErrorCode::Unreachable);
    let failure = match failure {
        Some(error) if !(is_there(error.code()) || (is_bare && is_absent(error.code()))) => {
            return Err(protocols::advice::add(error, request, cancel));
        }
        failure => failure,
    };
    let cause =
        failure.as_ref().map_or_else(|| "it is not a goodput target".into(), Error::to_string);
    let on_answer = &mut |observer: &mut Observer, method| {
        let (how, also) = match method {
            WatchMethod::Ping => ("pings its host", "whether a server there is up"),
            _ => ("connects to it each second", "anything shorter than two seconds"),
        };
        let words = format!(
            "{cause}. The watch {how}, and cannot see a fall in rate, the direction of an event, or \
             {also}; 'goodput serve' there shows those"
        );
        observer.reporter.warn("cannot-see", words);
        on_answer(observer, method);
    };
    let stop = || cancel.is_cancelled();
    let address = os::connect::resolve(
        &target.host,
        target.port_or_default(),
        plan.ip_version,
        plan.timeout,
        &stop,
    )?[0];
    if pings::run(address, plan, budget, observer, cancel, on_answer) {
        return Ok(());
    }
    match failure.filter(|error| !is_there(error.code())) {
        Some(error) => Err(protocols::advice::add(error, request, cancel)),
        None => Ok(connects::run(address, plan, observer, cancel, on_answer)?),
    }
}

/// Each failed try to connect again stands for a probe.
fn keep_sessions(
    first: WatchSession,
    request: &Request,
    budget: Option<f64>,
    observer: &mut Observer,
    cancel: &Cancel,
) {
    let now = observer.now();
    let mut trains = [(); 2].map(|()| Trains::new(budget, now));
    let (mut next, mut opened) = (Some(first), Instant::now());
    loop {
        if let Some(open) = next.take() {
            session::run(open, &mut trains, observer, cancel);
        }
        if !cancel.sleep(RECONNECT_PAUSE.saturating_sub(opened.elapsed())) {
            return;
        }
        let round_trip =
            Duration::from_secs_f64(observer.detector.normal_round_trip().unwrap_or(0.0));
        let at = observer.now();
        opened = Instant::now();
        match WatchSession::open(request, RECONNECT_TIMEOUT + 2 * round_trip, cancel)
            .map_err(|error| error.code())
        {
            Ok(open) => next = Some(open),
            Err(ErrorCode::Interrupted) => return,
            Err(code) => {
                use ErrorCode::*;
                let answered = matches!(
                    code,
                    Refused | Busy | Denied | Authentication | Closed | Unsupported | Protocol
                );
                observer.probe(at, if answered { Fate::ServerDown } else { Fate::Lost(None) });
                // A server that says no is not asked four times a second for days.
                if answered && code != Refused && !cancel.sleep(UNREACHED_PAUSE) {
                    return;
                }
            }
        }
    }
}
