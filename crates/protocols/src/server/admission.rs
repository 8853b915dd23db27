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

/// With what else a session may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    Shared,
    Exclusive,
    /// A watch, which is light and never ends. It takes no turn, and overlaps nothing.
    Background,
}

#[derive(Debug)]
struct Entry {
    id: u64,
    address: ClientIdentity,
    sharing: Sharing,
    /// What the other part of its test will name, until that has come.
    part_of: Option<u32>,
    /// The id of the test's first part.
    test: u64,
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
        sharing: Sharing,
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
            sharing,
            part_of: None,
            test: self.next_id,
            demand: Demand::default(),
            running: false,
            overlapped: false,
        });
        Ok(self.next_id)
    }

    /// Joins a session to the running one that named the same number, which it then shares a turn
    /// with. A test has two parts at most, so that no client keeps its turn for ever.
    fn pair(&mut self, part_of: u32) {
        let Some(mut new) = self.entries.pop() else { return };
        let is_first = |entry: &Entry| {
            entry.running
                && entry.part_of == Some(part_of)
                && entry.address.is_same_host(new.address)
        };
        match self.entries.iter().position(is_first) {
            Some(first) => {
                (new.test, self.entries[first].part_of) = (self.entries[first].test, None);
                self.entries.insert(first + 1, new);
            }
            None => self.entries.push(Entry { part_of: Some(part_of), ..new }),
        }
    }

    /// Books what a test takes, if that fits beside the tests that it will run with: those between
    /// the exclusive ones before and after it.
    fn reserve(&mut self, id: u64, demand: Demand, capacity: Capacity) -> Result<(), Refusal> {
        let together = |one: &Entry, next: &Entry| {
            one.test == next.test || ![one.sharing, next.sharing].contains(&Sharing::Exclusive)
        };
        let mut turns = self.entries.chunk_by_mut(together);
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
        let Entry { sharing, test, .. } = self.entries[index];
        let is_rival = |entry: &&Entry| {
            entry.test != test && ![entry.sharing, sharing].contains(&Sharing::Background)
        };
        let ahead = || self.entries[..index].iter().filter(is_rival);
        if ahead().any(|entry| [entry.sharing, sharing].contains(&Sharing::Exclusive)) {
            return Err(ahead().filter(|entry| !entry.running).count() as u32 + 1);
        }
        self.entries[index].running = true;
        if self.entries.iter().filter(is_rival).any(|entry| entry.running) {
            let tests =
                self.entries.iter_mut().filter(|entry| entry.sharing != Sharing::Background);
            tests.filter(|entry| entry.running).for_each(|entry| entry.overlapped = true);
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
        sharing: Sharing,
        limits: &Limits,
        keep_waiting: &mut dyn FnMut(u32) -> Result<(), Refusal>,
    ) -> Result<TestSlot, Refusal> {
        let mut queue = lock(&self.queue);
        let id = queue.join(address, sharing, limits)?;
        plan.part_of.into_iter().for_each(|part_of| queue.pair(part_of));
        drop(queue);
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

    /// Whether a test is running that was promised the server to itself.
    pub(crate) fn is_beside_exclusive(&self) -> bool {
        let queue = lock(&self.admission.queue);
        queue.entries.iter().any(|entry| entry.running && entry.sharing == Sharing::Exclusive)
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
            let sharing = if *exclusive { Sharing::Exclusive } else { Sharing::Shared };
            let id = queue.join(at("127.0.0.1"), sharing, &Limits::default()).unwrap();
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
    fn a_load_shares_its_tests_turn_once_and_a_watch_takes_none() {
        let mut queue = Queue::default();
        let mut start = |sharing, part_of: Option<u32>| {
            let id = queue.join(at("127.0.0.1"), sharing, &Limits::default()).unwrap();
            part_of.into_iter().for_each(|part_of| queue.pair(part_of));
            queue.try_start(id)
        };
        assert_eq!(start(Sharing::Background, None), Ok(()));
        let turns = [Some(7), None, Some(7), Some(7)].map(|part| start(Sharing::Exclusive, part));
        assert_eq!(turns, [Ok(()), Err(1), Ok(()), Err(2)]);
        assert_eq!(start(Sharing::Background, None), Ok(()));
        assert!(queue.entries.iter().all(|entry| !entry.overlapped));
    }

    #[test]
    fn an_ipv6_host_cannot_dodge_its_limit_within_its_prefix() {
        let (mut queue, limits) =
            (Queue::default(), Limits { tests_per_address: 1, ..Limits::default() });
        let mut join = |address: &str| queue.join(at(address), Sharing::Shared, &limits);
        assert!(join("2001:db8::1").is_ok() && join("2001:db8:0:1::1").is_ok());
        assert_eq!(join("2001:db8::2"), Err(Refusal::BusyAddress(1)));
    }
}
