//! Finding a server that will run the test: each port of a range, and again for `--retry`.

use engine::Cancel;
use model::{ErrorCode, Event, Request, Retry, Target, units::format_duration};
use protocols::Client;
use session::{Error, RunBuilder};
use std::time::{Duration, Instant};

/// Between two rounds.
const PAUSE: Duration = Duration::from_secs(1);

/// Whether the same port may take the test later. iperf3 closes its port between two tests.
fn may_pass(code: ErrorCode) -> bool {
    matches!(code, ErrorCode::Busy | ErrorCode::Refused | ErrorCode::Closed)
}

/// Whether another port of the host may do better.
fn is_of_port(code: ErrorCode) -> bool {
    use ErrorCode::*;
    may_pass(code)
        || matches!(code, Unreachable | TimedOut | Denied | Authentication | Protocol | Lost)
}

/// Runs one direction of a test, or both at once. The run names the port that ran it.
pub(crate) fn run(
    request: &Request,
    client: &dyn Client,
    builder: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), Error> {
    let (target, retry) = (&request.target, request.plan.retry);
    if target.last_port.is_none() && retry.is_none() {
        return client.run(request, builder, cancel);
    }
    let (before, mut attempt) = (builder.run.clone(), request.clone());
    // The second direction of `--both` prefers the port of the first.
    let earlier = before.flows().next().and(before.target.port);
    let mut ports = Vec::from_iter(target.ports());
    ports.sort_by_key(|port| Some(*port) != earlier);
    let deadline = Instant::now() + retry.unwrap_or(PAUSE);
    // The failure that says most: a closed port says least, and a busy one most.
    let mut best: Option<(u16, Error)> = None;
    let rank =
        |error: &Error| (error.code() == ErrorCode::Busy, error.code() != ErrorCode::Refused);
    loop {
        let mut hopeful = Vec::new();
        for port in ports {
            builder.run = before.clone();
            if before.flows().next().is_none() {
                builder.run.time = jiff::Timestamp::now();
            }
            if target.last_port.is_some() {
                attempt.target =
                    Target { port: Some(port), last_port: Some(port), ..target.clone() };
                (builder.run.target.port, builder.run.target.last_port) = (Some(port), None);
            }
            let result = client.run(&attempt, builder, cancel);
            let has_measured = builder.run.flows().count() > before.flows().count()
                || builder.run.transactions.is_some();
            match result {
                Err(error) if !has_measured && is_of_port(error.code()) => {
                    hopeful.extend(may_pass(error.code()).then_some(port));
                    let is_final = !may_pass(error.code());
                    let is_better = |(at, best): &(u16, Error)| {
                        rank(&error) > rank(best) || (is_final && *at == port)
                    };
                    if best.as_ref().is_none_or(is_better) {
                        best = Some((port, error));
                    }
                }
                result => {
                    if let Some(first) = earlier.filter(|first| has_measured && *first != port) {
                        note_other_port(builder, target, first, port);
                    }
                    return result;
                }
            }
            if cancel.is_cancelled() {
                return interrupted(builder);
            }
        }
        let Some((port, error)) = &best else { return Ok(()) };
        let left = deadline.saturating_duration_since(Instant::now());
        let error = summary(target, *port, error);
        if target.last_port.is_some() {
            builder.run.target.port = earlier.or(Some(*port));
        }
        if hopeful.is_empty() || left.is_zero() {
            let waited = retry.filter(|_| left.is_zero()).map(format_duration);
            return Err(error.map(|words| match waited {
                Some(waited) => format!("gave up after {waited}: {words}"),
                None => words.into(),
            }));
        }
        if retry.is_some() {
            let (error, error_code) = (error.to_string(), error.code());
            let seconds_left = left.as_secs_f64();
            builder.emit(&Event::Retrying(Retry { error, error_code, seconds_left }));
        }
        if !cancel.sleep(left.min(PAUSE)) {
            return interrupted(builder);
        }
        ports = hopeful;
    }
}

/// As elsewhere, what was measured before an interruption is a result.
fn interrupted(builder: &mut RunBuilder) -> Result<(), Error> {
    let has_result = builder.run.has_figures();
    builder.run.cut_short = has_result;
    if has_result { Ok(()) } else { Err(Error::interrupted()) }
}

fn note_other_port(builder: &mut RunBuilder, target: &Target, first: u16, second: u16) {
    if target.last_port.is_some() {
        builder.run.target.port = Some(first);
        let message = format!("up ran on port {first}, and down on port {second}");
        builder.run.warn("other-port", message);
    }
}

fn summary(target: &Target, port: u16, error: &Error) -> Error {
    let (first, last) = target.ports().into_inner();
    let message = match first < last {
        true => format!("no port from {first} to {last} ran the test; at {port}: {error}"),
        false => error.to_string(),
    };
    Error::new(error.code(), message)
}
