//! Traces one flow's route again and again, a hop at a time.

use super::{Update, observer::Reporter};
use analysis::events::RouteDetector;
use engine::Cancel;
use model::{Request, Transport};
use os::{
    connect::Dialer,
    options::SocketOptions,
    trace::{Prober, TRACE_PORT, Verdict},
};
use protocols::iperf3::watch::frame_bytes;
use session::Error;
use std::time::{Duration, Instant};

const MAX_HOPS: u8 = 30;
const MAX_SILENT_HOPS: usize = 4;
const HOP_WAIT: Duration = Duration::from_millis(400);
/// Routers send about one ICMP error a second. A long route takes longer, at this much a hop.
const MIN_PERIOD: Duration = Duration::from_millis(1500);
const PERIOD_PER_HOP: Duration = Duration::from_millis(500);

pub(super) fn run(request: &Request, mut reporter: Reporter, cancel: &Cancel) -> Result<(), Error> {
    let plan = &request.plan;
    let options =
        SocketOptions { tos: plan.tos, device: plan.device.clone(), ..Default::default() };
    let dialer = Dialer { transport: Transport::Udp, options, ..Dialer::for_control(plan) };
    let socket =
        dialer.connect_host(&request.target.host, TRACE_PORT, &|| cancel.is_cancelled())?;
    let ipv6 = os::remote_address(&socket).is_some_and(|address| address.is_ipv6());
    let prober = Prober::new(socket).map_err(Error::cannot("trace"))?;
    let (mut detector, mut number) = (RouteDetector::new(reporter.subject.clone()), 0u32);
    loop {
        let (began, at, mut hops) = (Instant::now(), reporter.clock.now(), Vec::new());
        let mut bytes = [0; 2];
        for ttl in 1..=MAX_HOPS {
            number = number.wrapping_add(1);
            // With no route just now, the next trace may have one.
            if prober.send(ttl, &number.to_be_bytes()).is_err() {
                break;
            }
            let (sent, mut answer) = (Instant::now(), None);
            while answer.is_none() && sent.elapsed() < HOP_WAIT && !cancel.is_cancelled() {
                answer = prober.answer(Cancel::CHECK_EVERY).map_err(Error::cannot("trace"))?;
                answer.take_if(|it| {
                    it.quoted.first_chunk().is_some_and(|quoted| *quoted != number.to_be_bytes())
                });
            }
            // An error quotes the probe's headers.
            bytes[0] += frame_bytes(4, ipv6);
            bytes[1] +=
                answer.as_ref().map_or(0, |_| frame_bytes(if ipv6 { 52 } else { 32 }, ipv6));
            let verdict = answer.as_ref().map(|answer| answer.verdict);
            // A router with no way on answers for every hop after it.
            hops.push(
                answer
                    .and_then(|answer| answer.from)
                    .filter(|_| verdict != Some(Verdict::Unreachable)),
            );
            let is_silent = hops.len() >= MAX_SILENT_HOPS
                && hops.iter().rev().take(MAX_SILENT_HOPS).all(Option::is_none);
            if is_silent
                || cancel.is_cancelled()
                || verdict.is_some_and(|verdict| verdict != Verdict::Expired)
            {
                break;
            }
        }
        reporter.send(Update::Bytes(bytes));
        detector.trace(at, &hops).into_iter().for_each(|event| reporter.send(Update::Event(event)));
        let period = MIN_PERIOD.max(PERIOD_PER_HOP * hops.len() as u32);
        if !cancel.sleep(period.saturating_sub(began.elapsed())) {
            return Ok(());
        }
    }
}
