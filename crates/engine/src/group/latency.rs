//! The round trips of a group's intervals, and its transactions.

use super::Group;
use crate::worker::ThreadReport;
use model::{Interval, LatencySample, LatencySource, Quantiles, Side, Transactions};
use std::mem::take;

impl Group {
    pub(super) fn collect_round_trips(&mut self) {
        if let Some(round_trips) = &self.shared.job.round_trips {
            round_trips.drain_into(&mut self.recent_round_trips);
        }
    }

    /// Gives an interval that has just ended what was timed in it, or else TCP's estimate.
    pub(super) fn add_latency(&mut self, interval: &mut Interval, omitted: bool) {
        self.collect_round_trips();
        let (recent, transactions) = (take(&mut self.recent_round_trips), self.job().transactions);
        let estimates =
            Vec::from_iter(self.streams.iter_mut().map(|one| take(&mut one.recent_rtts)));
        // With no acknowledgement or data, an estimate is only that of an earlier interval.
        let is_fresh = !transactions && interval.bytes > 0;
        let estimated = || {
            let source = self.streams.first()?.rtt_source.filter(|_| is_fresh)?;
            Some((source, Quantiles::of(estimates.iter().flat_map(|one| one.seconds()))?))
        };
        let timed = recent.quantiles().map(|timed| (LatencySource::Probe, timed));
        interval.latency = timed.or_else(estimated).and_then(|(source, times)| {
            let (median_seconds, max_seconds) = (times.median_seconds, times.max_seconds?);
            Some(LatencySample { source, median_seconds, max_seconds })
        });
        interval.transactions = transactions.then(|| recent.count());
        if transactions && !omitted {
            self.round_trips.add(&recent);
        }
    }

    pub(super) fn transactions(
        &self,
        side: &Side,
        reports: &[ThreadReport],
    ) -> Option<Transactions> {
        (self.job().transactions && side.seconds > 0.0).then(|| Transactions {
            lost: Some(reports.iter().map(|report| report.unanswered).sum()),
            intervals: side.intervals.clone(),
            ..Transactions::new(
                self.round_trips.count(),
                side.seconds,
                self.round_trips.quantiles(),
            )
        })
    }
}
