//! Who may run now and who must wait.

use super::{
    ClientIdentity, Limits,
    resources::{Capacity, Demand},
};
use crate::lock;
use engine::Cancel;
use model::{Plan, Run};
use session::{Limiter, Refusal};
use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

#[derive(Debug)]
struct Entry {
    id: u64,
    address: ClientIdentity,
    exclusive: bool,
    demand: Demand,
    running: bool,
    overlapped: bool,
}

/// Running and waiting tests, in order of arrival.
#[derive(Debug, Default)]
struct Queue {
    entries: Vec<Entry>,
    next_id: u64,
}

impl Queue {
    fn join(
        &mut self,
        address: ClientIdentity,
        exclusive: bool,
        limits: &Limits,
    ) -> Result<u64, Refusal> {
        if self.entries.len() >= limits.tests {
            return Err(Refusal::Busy(limits.tests));
        } else if self.entries.iter().filter(|entry| entry.address.is_same_host(address)).count()
            >= limits.tests_per_address
        {
            return Err(Refusal::BusyAddress(limits.tests_per_address));
        }
        self.next_id += 1;
        self.entries.push(Entry {
            id: self.next_id,
            address,
            exclusive,
            demand: Demand::default(),
            running: false,
            overlapped: false,
        });
        Ok(self.next_id)
    }

    /// Books what a test takes, if that fits beside the tests that it will run with: those between
    /// the exclusive ones before and after it.
    fn reserve(&mut self, id: u64, demand: Demand, capacity: Capacity) -> Result<(), Refusal> {
        let mut turns = self.entries.chunk_by_mut(|one, next| !one.exclusive && !next.exclusive);
        let Some(turn) = turns.find(|turn| turn.iter().any(|entry| entry.id == id)) else {
            return Ok(());
        };
        let others = turn.iter().filter(|entry| entry.id != id);
        capacity.check(demand, others.map(|entry| entry.demand))?;
        turn.iter_mut().filter(|entry| entry.id == id).for_each(|entry| entry.demand = demand);
        Ok(())
    }

    /// Starts the test if its turn has come; else gives its place among those waiting, from 1.
    fn try_start(&mut self, id: u64) -> Result<(), u32> {
        let Some(index) = self.entries.iter().position(|entry| entry.id == id) else {
            return Ok(());
        };
        let ahead = &self.entries[..index];
        if ahead.iter().any(|entry| entry.exclusive || self.entries[index].exclusive) {
            return Err(ahead.iter().filter(|entry| !entry.running).count() as u32 + 1);
        }
        self.entries[index].running = true;
        if self.entries.iter().filter(|entry| entry.running).count() > 1 {
            self.entries
                .iter_mut()
                .filter(|entry| entry.running)
                .for_each(|entry| entry.overlapped = true);
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(super) struct Admission {
    queue: Mutex<Queue>,
    changed: Condvar,
    /// How many entries wait, for the running tests to see without the lock.
    waiting: Arc<AtomicUsize>,
}

impl Admission {
    /// How many tests run, and how many wait.
    pub fn counts(&self) -> (usize, usize) {
        let queue = lock(&self.queue);
        let running = queue.entries.iter().filter(|entry| entry.running).count();
        (running, queue.entries.len() - running)
    }

    pub fn admit(
        self: &Arc<Self>,
        address: ClientIdentity,
        plan: &Plan,
        exclusive: bool,
        limits: &Limits,
        keep_waiting: &mut dyn FnMut(u32) -> Result<(), Refusal>,
    ) -> Result<TestSlot, Refusal> {
        let id = lock(&self.queue).join(address, exclusive, limits)?;
        let limiter = || {
            Limiter::new(
                limits.duration,
                limits.rate_bits_per_second,
                limits.rate_window,
                Instant::now(),
            )
        };
        let capacity = Capacity::new(limits);
        let mut slot = TestSlot { admission: self.clone(), id, capacity, limiter: limiter() };
        slot.resize(plan)?;
        loop {
            let turn = lock(&self.queue).try_start(id);
            let Err(position) = turn else { break };
            self.waiting.store(self.counts().1, Ordering::Relaxed);
            keep_waiting(position)?;
            let waited =
                self.changed.wait_timeout_while(lock(&self.queue), Cancel::CHECK_EVERY, |queue| {
                    queue.try_start(id) == Err(position)
                });
            drop(waited.unwrap_or_else(PoisonError::into_inner));
        }
        self.waiting.store(self.counts().1, Ordering::Relaxed);
        slot.limiter = limiter();
        slot.limiter.waiting = self.waiting.clone();
        Ok(slot)
    }
}

/// A running test's place. Dropping it lets the next one in.
#[derive(Debug)]
pub struct TestSlot {
    admission: Arc<Admission>,
    id: u64,
    capacity: Capacity,
    limiter: Limiter,
}

impl TestSlot {
    /// Takes room for the streams of `plan`, in place of what the test had.
    pub(crate) fn resize(&self, plan: &Plan) -> Result<(), Refusal> {
        lock(&self.admission.queue).reserve(self.id, Demand::of(plan), self.capacity)
    }

    /// Whether another test has run at the same time.
    pub fn overlapped(&self) -> bool {
        lock(&self.admission.queue)
            .entries
            .iter()
            .any(|entry| entry.id == self.id && entry.overlapped)
    }

    /// Adds the warning for a test that shared the server, if this one did.
    pub fn note_overlap(&self, run: &mut Run) {
        if self.overlapped() {
            Self::warn_of_overlap(run);
        }
    }

    pub(crate) fn warn_of_overlap(run: &mut Run) {
        run.warn(
            "overlapped",
            "this test overlapped another on the server, so they may have shared the path; \
             --exclusive or 'serve --queue' prevents that",
        );
    }

    /// What holds the test to the server's limits, from when its turn came.
    pub fn limiter(&self) -> Limiter {
        self.limiter.clone()
    }
}

impl Drop for TestSlot {
    fn drop(&mut self) {
        lock(&self.admission.queue).entries.retain(|entry| entry.id != self.id);
        self.admission.waiting.store(self.admission.counts().1, Ordering::Relaxed);
        self.admission.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(ip: &str) -> ClientIdentity {
        ClientIdentity::Network(std::net::SocketAddr::new(ip.parse().unwrap(), 1))
    }

    fn queue_of(exclusive: &[bool]) -> Queue {
        let mut queue = Queue::default();
        for exclusive in exclusive {
            let id = queue.join(at("127.0.0.1"), *exclusive, &Limits::default()).unwrap();
            let _ = queue.try_start(id);
        }
        queue
    }

    #[test]
    fn an_exclusive_test_waits_and_is_not_overtaken() {
        let mut queue = queue_of(&[false, false, true, false]);
        assert_eq!([1, 2, 3, 4].map(|id| queue.try_start(id)), [Ok(()), Ok(()), Err(1), Err(2)]);
        assert!(queue.entries[..2].iter().all(|entry| entry.overlapped));
        queue.entries.drain(..2);
        assert_eq!([3, 4].map(|id| queue.try_start(id)), [Ok(()), Err(1)]);
        assert!(!queue.entries[0].overlapped);
    }

    #[test]
    fn an_ipv6_host_cannot_dodge_its_limit_within_its_prefix() {
        let (mut queue, limits) =
            (Queue::default(), Limits { tests_per_address: 1, ..Limits::default() });
        let mut join = |address: &str| queue.join(at(address), false, &limits);
        assert!(join("2001:db8::1").is_ok() && join("2001:db8:0:1::1").is_ok());
        assert_eq!(join("2001:db8::2"), Err(Refusal::BusyAddress(1)));
    }
}
