//! Runs all of a mesh's senders together.
//!
//! No host's clock is used. A short, light rehearsal shows how long each test takes to get going,
//! and each is then asked for that much ahead of the common start. Servers also hold their senders
//! back until all are ready, since the first to send would delay the others' last handshakes.

use super::{
    Progress, Running,
    cluster::{Tested, in_parallel},
    trial,
};
use analysis::mesh::{Delivery, Stage, together};
use model::{Basis, CheckKind, Plan, Warning, mesh::Together};
use session::Error;
use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

const REHEARSAL_TIME: Duration = Duration::from_millis(200);
const REHEARSAL_BITS_PER_SECOND: u64 = 100_000;
/// For all threads to have started.
const HEAD_START: Duration = Duration::from_millis(100);
const MAX_INTERVALS: u32 = 200;

/// How long after it is asked for a test begins to send, and how far off that may be.
#[derive(Debug, Clone, Copy)]
struct Lead {
    time: Duration,
    uncertainty: Duration,
}

impl Lead {
    fn of(tested: &Tested, asked: Instant) -> Self {
        match tested.started {
            Some(started) => Self { time: started - asked, uncertainty: Duration::ZERO },
            // iperf3 says nothing until its end. Most of the time beyond its own is the set-up's.
            None => {
                let overhead = asked
                    .elapsed()
                    .saturating_sub(trial::planned_time(&tested.run.plan).unwrap_or_default());
                Self { time: overhead * 2 / 3, uncertainty: overhead / 2 }
            }
        }
    }
}

/// Unlike the standard one, it does not wait for ever for a test that has failed.
struct Barrier {
    missing: Mutex<usize>,
    all: Condvar,
}

impl Barrier {
    fn wait(&self) {
        let mut missing = self.missing.lock().unwrap_or_else(PoisonError::into_inner);
        *missing = missing.saturating_sub(1);
        let waited =
            self.all.wait_timeout_while(missing, Plan::MAX_HOLD * 3 / 4, |missing| *missing > 0);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = 0;
        self.all.notify_all();
    }
}

fn rehearsal(plan: &Plan) -> Plan {
    let bulk = !plan.has_transactions();
    Plan {
        time: Some(REHEARSAL_TIME),
        omit: Duration::ZERO,
        bytes: None,
        blocks: None,
        interval: None,
        rate_bits_per_second: (bulk || plan.load.is_some())
            .then_some(REHEARSAL_BITS_PER_SECOND * u64::from(plan.streams)),
        length_bytes: bulk.then_some(500),
        per_second: (!bulk).then_some(50.0),
        ..plan.clone()
    }
}

fn delivery(tested: &Tested, start: Instant, lead: Lead, zero: Instant) -> Option<Delivery> {
    let (run, start) = (&tested.run, tested.started.unwrap_or(start) + tested.run.plan.omit);
    let (intervals, seconds) = match (&run.transactions, run.flow(tested.direction)) {
        (Some(all), _) => (&all.intervals, all.seconds),
        (_, flow) => (
            &flow?.intervals,
            flow?.total.sender_seconds.unwrap_or(f64::INFINITY).min(flow?.total.seconds),
        ),
    };
    let is_delivered =
        run.transactions.is_some() || intervals.iter().all(|one| one.basis != Basis::Sender);
    (is_delivered && !intervals.is_empty()).then(|| Delivery {
        start_seconds: (start - zero).as_secs_f64(),
        uncertainty_seconds: lead.uncertainty.as_secs_f64(),
        seconds: run.plan.time.map_or(seconds, |time| seconds.min(time.as_secs_f64())),
        intervals: intervals.clone(),
    })
}

impl Running<'_> {
    /// Records a test that failed, against its hosts if they are gone.
    fn fail_pair(&mut self, index: usize, error: Error) {
        let (from, to) = self.ends[index];
        if !self.cancel.is_cancelled() {
            self.mesh.pairs[index] =
                trial::record(&self.mesh.pairs[index], &self.mesh.plan, &Err(error));
            self.check_hosts(&[from, to]);
        }
    }

    pub(super) fn run_together(&mut self) {
        let (cluster, cancel, ends) = (self.cluster, self.cancel, self.ends.clone());
        let due = Vec::from_iter((0..ends.len()).filter(|index| self.mesh.pairs[*index].is_due()));
        let interval = self
            .mesh
            .plan
            .time
            .map_or(Plan::MIN_INTERVAL, |time| Plan::MIN_INTERVAL.max(time / MAX_INTERVALS));
        let plan = Plan { interval: Some(interval), ..self.mesh.plan.clone() };
        let (total, seconds_left) =
            (due.len(), trial::planned_time(&plan).map(|time| time.as_secs_f64()));
        self.report(Progress { stage: Stage::Pairs, done: 0, total, pair: None, seconds_left });

        let rehearsed = in_parallel(total, total, |place| {
            let asked = Instant::now();
            trial::run(cluster, ends[due[place]], &rehearsal(&plan), &|| {}, cancel)
                .map(|tested| Lead::of(&tested, asked))
        });
        let mut ready = Vec::new();
        for (index, lead) in due.into_iter().zip(rehearsed) {
            match lead {
                Ok(lead) => ready.push((index, lead)),
                Err(error) => self.fail_pair(index, error),
            }
        }
        let zero = Instant::now();
        let start =
            zero + HEAD_START + ready.iter().map(|(_, lead)| lead.time).max().unwrap_or_default();
        let plan = Plan { hold_start: !plan.has_transactions(), ..plan };
        let barrier = Barrier {
            missing: Mutex::new(if plan.hold_start { ready.len() } else { 0 }),
            all: Condvar::new(),
        };
        let results = in_parallel(ready.len(), ready.len(), |place| {
            let (index, lead) = ready[place];
            match cancel.sleep((start - lead.time).saturating_duration_since(Instant::now())) {
                true => trial::run(cluster, ends[index], &plan, &|| barrier.wait(), cancel),
                false => Err(Error::interrupted()),
            }
        });
        self.mesh.cut_short = cancel.is_cancelled();
        let (mut measured, mut deliveries) = (Vec::new(), Vec::new());
        for ((index, lead), result) in ready.into_iter().zip(results) {
            match result {
                Ok(tested) => {
                    deliveries.push(delivery(&tested, start, lead, zero));
                    self.mesh.pairs[index] =
                        trial::record(&self.mesh.pairs[index], &plan, &Ok(tested));
                    self.check_ends(index);
                    measured.push(index);
                }
                // What it delivered before it failed is not known, so the others' sum is no total.
                Err(error) => {
                    deliveries.push(None);
                    self.fail_pair(index, error);
                }
            }
        }
        let problem = match deliveries
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|all| together(&all))
        {
            _ if measured.is_empty() || self.mesh.cut_short => return,
            Some(Some((all, rates))) => return self.share_out(&measured, all, &rates),
            Some(None) => {
                "the senders did not run together for long enough; raise --time, and leave out 'serve --queue'"
            }
            None => "what one of the senders delivered over time is not known",
        };
        self.mesh.warnings.push(Warning {
            code: "no-total".into(),
            message: format!("there is no total: {problem}"),
        });
    }

    /// Gives each pair its rate over the common time, so that they add up to the total.
    fn share_out(&mut self, measured: &[usize], mut all: Together, rates: &[f64]) {
        let (sum, is_bulk) = (rates.iter().sum::<f64>(), !self.mesh.plan.has_transactions());
        for (index, rate) in measured.iter().zip(rates) {
            let pair = &mut self.mesh.pairs[*index];
            pair.share_percent = Some(100.0 * rate / sum);
            match is_bulk {
                true => pair.figures.bits_per_second = Some(8.0 * rate),
                false => pair.figures.transactions_per_second = Some(*rate),
            }
            let of_rate =
                pair.checks.iter_mut().filter(|check| is_bulk && check.name == CheckKind::MinRate);
            of_rate.take(1).for_each(|check| {
                (check.measured, check.passed) = (Some(8.0 * rate), 8.0 * rate >= check.limit)
            });
        }
        all.transactions_per_second = (!is_bulk).then_some(sum);
        (self.mesh.total_bits_per_second, self.mesh.together) =
            (is_bulk.then_some(8.0 * sum), Some(all));
    }
}
