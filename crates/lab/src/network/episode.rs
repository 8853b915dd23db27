//! Trouble that comes and goes, at a moment that the caller chooses.

use super::{Lab, shaping, topology::exit_device};
use model::Direction;
use std::{
    thread,
    time::{Duration, SystemTime},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    /// Drops this percentage of the packets at random. 100 is an outage.
    Loss(f64),
    /// Multiplies the scenario's rate.
    Rate(f64),
    /// Needs a scenario with a `delay`.
    Delay(Duration),
}

impl Lab {
    /// Returns when it is over, with the time at which it began.
    pub fn plant(
        &self,
        trouble: Trouble,
        directions: &[Direction],
        length: Duration,
    ) -> SystemTime {
        self.set_trouble(trouble, directions, true);
        let began = SystemTime::now();
        thread::sleep(length);
        self.set_trouble(trouble, directions, false);
        began
    }

    fn set_trouble(&self, trouble: Trouble, directions: &[Direction], on: bool) {
        let each = directions.iter().copied();
        match trouble {
            Trouble::Loss(percent) if on => {
                let rule = |way| {
                    let (device, chance) = (exit_device(way), shaping::at_random(percent));
                    format!("add rule inet trouble forward oifname {device:?} {chance} drop\n")
                };
                self.router().nft(&format!(
                    "add table inet trouble\n\
                     add chain inet trouble forward {{ type filter hook forward priority 1; }}\n{}",
                    each.map(rule).collect::<String>()
                ));
            }
            Trouble::Loss(_) => _ = self.router().nft("delete table inet trouble"),
            Trouble::Rate(factor) => {
                let change = |way| {
                    let rate = self.scenario.shape(way).rate.expect("the scenario has no rate");
                    let rate = if on { (rate as f64 * factor) as u64 } else { rate };
                    format!("qdisc change {}\n", shaping::token_bucket(&self.scenario, way, rate))
                };
                self.router().configure("tc -batch -", &each.map(change).collect::<String>());
            }
            Trouble::Delay(delay) => {
                let relay = self.relay.as_ref().expect("the scenario has no delay");
                each.for_each(|way| {
                    relay.set_added_delay(way, if on { delay } else { Duration::ZERO })
                });
            }
        }
    }
}
