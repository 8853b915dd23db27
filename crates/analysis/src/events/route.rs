//! A changed route, from traces of one flow.

use super::Subject;
use model::watch::{EventKind, WatchEvent};
use std::{collections::BTreeSet, net::IpAddr};

const TRACES_TO_CONFIRM: u32 = 3;
const MAX_ALTERNATES: usize = 256;

struct Change {
    at: f64,
    hop: usize,
    to: IpAddr,
    traces: u32,
}

pub struct RouteDetector {
    subject: Subject,
    hops: Vec<Option<IpAddr>>,
    last_at: f64,
    change: Option<Change>,
    /// Routers that come and go at a hop, as behind a balancer that chooses for each packet.
    alternates: BTreeSet<(usize, IpAddr)>,
}

impl RouteDetector {
    pub fn new(subject: Subject) -> Self {
        Self { subject, hops: Vec::new(), last_at: 0.0, change: None, alternates: BTreeSet::new() }
    }

    /// Takes one trace. A hop that is silent in it has not changed.
    pub fn trace(&mut self, at: f64, hops: &[Option<IpAddr>]) -> Option<WatchEvent> {
        let last_at = std::mem::replace(&mut self.last_at, at);
        if let Some(change) = &mut self.change {
            let now = hops.get(change.hop).copied().flatten();
            // A route that is shorter still has changed again.
            if now.is_none() && change.hop < hops.len() {
                return None;
            } else if now == Some(change.to) {
                change.traces += 1;
            } else {
                let learns = self.alternates.len() < MAX_ALTERNATES;
                self.alternates.extend(learns.then_some((change.hop, change.to)));
                self.change = None;
            }
        }
        if let Some(change) = self.change.take_if(|change| change.traces >= TRACES_TO_CONFIRM) {
            let from = std::mem::replace(&mut self.hops, hops.to_vec())[change.hop];
            let event = self.subject.event(EventKind::Route, change.at, change.at);
            return Some(WatchEvent {
                hop: Some(change.hop as u8 + 1),
                from,
                to: Some(change.to),
                ..event
            });
        }
        self.hops.resize(self.hops.len().max(hops.len()), None);
        for (hop, (known, now)) in self.hops.iter_mut().zip(hops).enumerate() {
            let Some(to) = now.filter(|_| self.change.is_none()) else { continue };
            if *known.get_or_insert(to) != to && !self.alternates.contains(&(hop, to)) {
                self.change = Some(Change { at: last_at.midpoint(at), hop, to, traces: 1 });
            }
        }
        None
    }
}
