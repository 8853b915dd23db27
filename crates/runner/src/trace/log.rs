//! Which probe earned which answer, and the route that they add up to. No I/O.

use model::{Hop, Route};
use os::trace::{Answer, Verdict};
use std::{
    net::IpAddr,
    time::{Duration, Instant},
};

#[derive(Debug, Clone, Copy)]
pub struct Reply {
    pub verdict: Verdict,
    pub from: Option<IpAddr>,
    pub rtt: Duration,
}

#[derive(Debug)]
struct Probe {
    /// `None` for a probe of the path MTU.
    ttl: Option<u8>,
    sent: Instant,
    reply: Option<Reply>,
}

#[derive(Debug)]
pub struct ProbeLog {
    target: IpAddr,
    probes: Vec<Probe>,
}

impl ProbeLog {
    pub fn new(target: IpAddr) -> Self {
        Self { target, probes: Vec::new() }
    }

    /// Notes a probe and gives the number that its payload must begin with.
    pub fn sent(&mut self, ttl: Option<u8>, now: Instant) -> u32 {
        self.probes.push(Probe { ttl, sent: now, reply: None });
        self.probes.len() as u32 - 1
    }

    pub fn record_answer(&mut self, answer: &Answer, now: Instant) {
        let index = match answer.quoted.first_chunk() {
            Some(number) => Some(u32::from_be_bytes(*number) as usize),
            None => self.unquoted_probe(answer),
        };
        if let Some(probe) = index.and_then(|index| self.probes.get_mut(index)) {
            let reply = Reply { verdict: answer.verdict, from: answer.from, rtt: now - probe.sent };
            probe.reply.get_or_insert(reply);
        }
    }

    /// A router that quotes nothing answers the latest probe of its hop, if that is known, and
    /// else the latest of all.
    fn unquoted_probe(&self, answer: &Answer) -> Option<usize> {
        let known = (self.replies())
            .find(|(_, reply)| reply.from == answer.from && answer.verdict == Verdict::Expired);
        self.probes.iter().rposition(|probe| known.is_none_or(|(ttl, _)| probe.ttl == Some(ttl)))
    }

    pub fn reply_to(&self, number: u32) -> Option<Reply> {
        self.probes.get(number as usize)?.reply
    }

    /// When the latest probe that has no answer yet was sent.
    pub fn last_unanswered(&self) -> Option<Instant> {
        self.probes.iter().rfind(|probe| probe.reply.is_none()).map(|probe| probe.sent)
    }

    /// Forgets the probes after the last answered one: they were given no time to be answered.
    pub fn forget_pending(&mut self) {
        while self.probes.pop_if(|probe| probe.reply.is_none()).is_some() {}
    }

    fn replies(&self) -> impl Iterator<Item = (u8, Reply)> {
        self.probes.iter().filter_map(|probe| probe.ttl.zip(probe.reply))
    }

    pub fn max_rtt(&self) -> Duration {
        let routers = self.replies().filter(|(_, reply)| reply.verdict != Verdict::Unreachable);
        routers.map(|(_, reply)| reply.rtt).max().unwrap_or_default()
    }

    /// The lowest hop limit with which a probe got as far as any can.
    fn end(&self) -> Option<(u8, Reply)> {
        let ends = self.replies().filter(|(_, reply)| reply.verdict != Verdict::Expired);
        ends.min_by_key(|(ttl, _)| *ttl)
    }

    pub fn max_ttl_to_probe(&self, max_silent_hops: u8) -> u8 {
        let farthest = || self.replies().map(|(ttl, _)| ttl).max().unwrap_or(0);
        self.end().map_or_else(|| farthest().saturating_add(max_silent_hops), |(ttl, _)| ttl)
    }

    /// Where the answers just stop, the route ends with one silent hop.
    pub fn route(&self) -> Route {
        let mut hops: Vec<_> = (1..=self.max_ttl_to_probe(1)).filter_map(|n| self.hop(n)).collect();
        // A router with no way on answers for the next hop too, but is not that hop.
        if let [.., before, last] = &hops[..]
            && self.end().is_some()
            && last.address == before.address
        {
            hops.pop();
        }
        let arrived =
            |reply: Reply| reply.verdict == Verdict::PortClosed || reply.from == Some(self.target);
        let reached = self.end().is_some_and(|(_, reply)| arrived(reply));
        Route { hops, reached, ..Route::default() }
    }

    pub fn addresses(&self) -> Vec<Option<IpAddr>> {
        self.route().hops.iter().map(|hop| hop.address).collect()
    }

    fn hop(&self, ttl: u8) -> Option<Hop> {
        let probes = self.probes.iter().filter(|probe| probe.ttl == Some(ttl)).count();
        let replies: Vec<_> = self.replies().filter(|(n, _)| *n == ttl).map(|(_, r)| r).collect();
        // If the route changed meanwhile, times from two routers must not be mixed.
        let answers_from = |address| replies.iter().filter(move |reply| reply.from == address);
        let address =
            replies.iter().max_by_key(|r| answers_from(r.from).count()).and_then(|r| r.from);
        let mut rtts: Vec<_> = answers_from(address).map(|reply| reply.rtt).collect();
        rtts.sort();
        let median = |n: usize| (rtts[(n - 1) / 2] + rtts[n / 2]).as_secs_f64() / 2.0;
        (probes > 0).then(|| Hop {
            ttl,
            address,
            name: None,
            rtt_seconds: (!rtts.is_empty()).then(|| median(rtts.len())),
            loss: (probes - replies.len()) as f64 / probes as f64,
            probes: probes as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::{Expired, PortClosed, Unreachable};

    const TARGET: u8 = 99;

    /// A probe's hop limit and, if it is answered: how, by whom and after how many milliseconds.
    type Step = (u8, Option<(Verdict, u8, u64)>);

    fn route_of(steps: &[Step], quotes: bool) -> Route {
        let (mut log, now) = (ProbeLog::new([10, 0, 0, TARGET].into()), Instant::now());
        for (ttl, answer) in steps {
            let number = log.sent(Some(*ttl), now);
            if let Some((verdict, host, ms)) = *answer {
                let quoted = if quotes { number.to_be_bytes().to_vec() } else { Vec::new() };
                let answer = Answer { verdict, from: Some([10, 0, 0, host].into()), quoted };
                log.record_answer(&answer, now + Duration::from_millis(ms));
            }
        }
        log.route()
    }

    #[test]
    fn a_lost_probe_to_the_target_is_loss_and_not_one_more_hop() {
        let (router, target) = (|ms| Some((Expired, 1, ms)), Some((PortClosed, TARGET, 20)));
        let steps = [(1, router(2)), (2, None), (3, target), (1, router(4)), (2, target)];
        for quotes in [true, false] {
            let route = route_of(&steps, quotes);
            let figures: Vec<_> = route.hops.iter().map(|h| (h.rtt_seconds, h.loss)).collect();
            assert_eq!(figures, [(Some(0.003), 0.0), (Some(0.02), 0.5)]);
            assert!(route.reached);
        }
    }

    #[test]
    fn a_route_that_goes_silent_ends_with_one_silent_hop() {
        let route = route_of(&[(1, Some((Expired, 1, 1))), (2, None), (3, None)], true);
        let last = Hop { ttl: 2, loss: 1.0, probes: 1, ..Hop::default() };
        assert_eq!((route.hops.len(), route.hops.last(), route.reached), (2, Some(&last), false));
    }

    #[test]
    fn a_router_with_no_way_on_is_listed_once() {
        let route = route_of(&[(1, Some((Expired, 1, 1))), (2, Some((Unreachable, 1, 9)))], true);
        assert_eq!((route.hops.len(), route.reached), (1, false));
    }

    #[test]
    fn a_late_answer_goes_to_the_probe_that_it_quotes() {
        let (mut log, now) = (ProbeLog::new([10, 0, 0, TARGET].into()), Instant::now());
        let (first, second) = (log.sent(Some(1), now), log.sent(Some(2), now));
        let quoted = first.to_be_bytes().to_vec();
        log.record_answer(
            &Answer { verdict: Expired, from: Some([10, 0, 0, 1].into()), quoted },
            now,
        );
        assert!(log.reply_to(first).is_some() && log.reply_to(second).is_none());
    }
}
