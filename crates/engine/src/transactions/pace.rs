//! The two ways to pace a stream's requests: each after the last response, or by the clock.

use super::{
    Requests, Responses,
    timing::{Account, Clock, Schedule, oversleep},
};
use crate::Worker;
use model::Plan;
use portable_atomic::AtomicU64;
use std::{
    io,
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

/// The least that the last datagrams are awaited.
const MIN_DRAIN: Duration = Duration::from_millis(250);
/// How many requests back a late response is still matched.
const REMEMBERED: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pace {
    /// So many in each period, each after the response to the one before.
    Bursts { count: u32, period: Duration },
    /// Over all streams, whether or not the earlier ones have been answered.
    PerSecond(f64),
}

impl Pace {
    pub fn of(plan: &Plan) -> Self {
        plan.per_second.map_or(Self::Bursts { count: 1, period: Duration::ZERO }, Self::PerSecond)
    }

    pub(super) fn run(
        self,
        worker: &mut Worker,
        request_bytes: usize,
        requests: impl Requests,
        responses: impl Responses,
    ) -> io::Result<()> {
        let (clock, index, streams) = (Clock::start(worker), worker.index, worker.job().streams);
        let mut account = Account::new(worker, &clock, request_bytes);
        match self {
            Self::Bursts { count, period } => {
                let result = in_turn(&clock, &mut account, (count, period), requests, responses);
                account.close(result, false)
            }
            Self::PerSecond(rate) => {
                let first = clock.start + Duration::from_secs_f64(f64::from(index) / rate);
                let schedule = Schedule { first, gap_seconds: f64::from(streams) / rate };
                let result = on_schedule(&clock, &mut account, schedule, requests, responses);
                account.due = schedule.measured_after(0, &clock);
                let cpu = result.as_ref().ok().copied().flatten();
                let result = account.close(result.map(drop), true);
                worker.report.cpu = cpu;
                result
            }
        }
    }
}

fn drain_is_over(clock: &Clock, loss_timeout: Option<Duration>) -> bool {
    clock.is_over() || loss_timeout.is_some_and(|wait| clock.is_past_end(wait.max(MIN_DRAIN)))
}

fn in_turn(
    clock: &Clock,
    account: &mut Account,
    (burst, period): (u32, Duration),
    mut requests: impl Requests,
    mut responses: impl Responses,
) -> io::Result<()> {
    let mut sent_at = [(0, clock.start); REMEMBERED];
    let (mut sent, mut answered, mut burst_due) = (0, 0, Instant::now());
    loop {
        if sent > 0 && sent % u64::from(burst.max(1)) == 0 && !period.is_zero() {
            burst_due = Instant::now().max(burst_due + period);
            account.sleep_until(burst_due);
        }
        let began = Instant::now();
        let is_last = !clock.is_due(began) || !account.claim();
        if !is_last {
            sent += 1;
            sent_at[sent as usize % REMEMBERED] = (sent, began);
            account.asked(began);
            if !requests.send(sent, &|| clock.is_over() || account.has_stalled())? {
                return Ok(());
            }
        }
        while answered < sent {
            let timeout = responses.loss_timeout();
            let is_lost = || !is_last && timeout.is_some_and(|wait| began.elapsed() >= wait);
            let give_up = || drain_is_over(clock, timeout) || account.has_stalled();
            let Some(number) = responses.receive(&|| is_lost() || give_up())? else {
                if give_up() {
                    return Ok(());
                }
                break;
            };
            let (remembered, at) = sent_at[number as usize % REMEMBERED];
            if remembered == number {
                answered += 1;
                responses.timed(account.answered(at))?;
            }
            if number == sent && !is_last {
                break;
            }
        }
        if is_last {
            return Ok(());
        }
    }
}

/// A second thread sends, so that neither a slow response nor a full socket holds up the other.
/// Gives that thread's CPU time.
fn on_schedule(
    clock: &Clock,
    account: &mut Account,
    schedule: Schedule,
    mut requests: impl Requests,
    mut responses: impl Responses,
) -> io::Result<Option<os::cpu::CpuTime>> {
    let sent = AtomicU64::new(0);
    let send = || {
        let mut oversleep = oversleep();
        for number in 1.. {
            if !clock.await_due(schedule.due(number), schedule.gap(), &mut oversleep) {
                break;
            }
            sent.store(number, Ordering::Release);
            if !requests.send(number, &|| clock.is_over()).inspect_err(|_| clock.stop())? {
                break;
            }
        }
        io::Result::Ok(os::cpu::thread_time())
    };
    thread::scope(|scope| {
        let sender = thread::Builder::new().stack_size(128 * 1024).spawn_scoped(scope, send)?;
        let (mut answered, mut highest) = (0, 0);
        let mut receive = || loop {
            account.await_response(schedule.due(highest + 1));
            let timeout = responses.loss_timeout();
            let is_done = || {
                let all_in = answered == sent.load(Ordering::Acquire) && sender.is_finished();
                all_in || drain_is_over(clock, timeout) || account.has_stalled()
            };
            let Some(number) = responses.receive(&is_done)? else { return io::Result::Ok(()) };
            if number > sent.load(Ordering::Acquire) {
                return Err(io::ErrorKind::InvalidData.into());
            }
            (answered, highest) = (answered + 1, highest.max(number));
            responses.timed(account.answered(schedule.due(number)))?;
            if clock.is_over() {
                return Ok(());
            }
        };
        let received = receive();
        if !sender.is_finished() {
            clock.stop();
        }
        let cpu = sender.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        received.map(|()| cpu)
    })
}
