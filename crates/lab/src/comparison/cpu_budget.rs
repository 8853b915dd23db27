//! How many cases may send at once.

use super::case::{Case, Protocol};
use crate::Tunnel;
use model::Role;
use std::{
    sync::{Condvar, Mutex},
    thread,
};

/// Of the machine, for the estimated needs of the cases that run at once.
const CPU_SHARE: f64 = 0.75;

pub(super) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The cores that a case is likely to keep busy, with the lab's own work.
fn cpu_estimate(case: &Case) -> f64 {
    const PACKETS_PER_CORE_SECOND: f64 = 50_000.0;
    let (plan, scenario) = (&case.plan, case.scenario());
    let bits = |way: &model::Direction| {
        let link = scenario.shape(*way).rate.unwrap_or_default() as f64;
        let paced = plan.total_bits_per_second().map_or(f64::INFINITY, |rate| rate as f64);
        if plan.udp { paced } else { paced.min(link) }
    };
    let packet_bytes = plan.length_bytes.filter(|_| plan.udp).unwrap_or(1400);
    let packets = plan.directions().iter().map(bits).sum::<f64>() / 8.0 / f64::from(packet_bytes);
    let relayed = !scenario.delay.is_zero() || scenario.tunnel == Some(Tunnel::Ssh);
    // A real nuttcp paces by spinning.
    let sender = case.ends.program(Role::sender_of(plan.directions()[0]));
    let spins = case.ends.protocol == Protocol::Nuttcp
        && plan.kilobits_per_second.is_some()
        && !sender.is_goodput();
    0.04 + f64::from(plan.streams) / 1000.0
        + packets / PACKETS_PER_CORE_SECOND * if relayed { 1.5 } else { 1.0 }
        + if spins { 0.7 } else { 0.0 }
}

/// Admits trials while their estimates fit. One that needs it all runs alone.
pub(super) struct CpuBudget {
    /// In thousandths of a core.
    total: u32,
    used: Mutex<u32>,
    released: Condvar,
}

impl CpuBudget {
    pub fn new() -> Self {
        Self {
            total: (1000.0 * CPU_SHARE * cores() as f64) as u32,
            used: 0.into(),
            released: Condvar::new(),
        }
    }

    /// Waits until the case fits.
    pub fn reserve(&self, case: &Case) -> Reservation<'_> {
        let amount = ((1000.0 * cpu_estimate(case)) as u32).min(self.total);
        let is_full = |used: &mut u32| *used + amount > self.total;
        *self.released.wait_while(self.used.lock().unwrap(), is_full).unwrap() += amount;
        Reservation { budget: self, amount }
    }
}

pub(super) struct Reservation<'a> {
    budget: &'a CpuBudget,
    amount: u32,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *self.budget.used.lock().unwrap() -= self.amount;
        self.budget.released.notify_all();
    }
}
