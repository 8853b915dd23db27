//! Sums up a sender's TCP counters over a test, from samples.

use model::{TcpSample, TcpStats};
use os::tcp_info::TcpInfo;
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct TcpMonitor {
    /// The counters when the measured period began.
    base: Option<TcpInfo>,
    latest: Option<TcpInfo>,
    retransmits_reported: u64,
    rtt_sum: Duration,
    rtt_range: Option<(Duration, Duration)>,
    samples: u32,
    largest_congestion_window: u64,
    largest_receive_window: Option<u64>,
    /// Time from the start of sending to the last sample that was still in slow start.
    slow_start: Duration,
}

impl TcpMonitor {
    /// Begins the measured period.
    pub fn restart(&mut self, info: TcpInfo) {
        let (base, slow_start) = (Some(info), self.slow_start);
        *self = Self {
            base,
            latest: base,
            retransmits_reported: info.retransmits,
            slow_start,
            ..Self::default()
        };
    }

    /// Takes the counters alone, once the sender has stopped and its gauges mean nothing.
    pub fn update(&mut self, info: TcpInfo) {
        self.latest = Some(info);
    }

    pub fn has_samples(&self) -> bool {
        self.samples > 0
    }

    pub fn sample(&mut self, info: TcpInfo, since_start: Duration) {
        self.update(info);
        self.samples += 1;
        self.rtt_sum += info.rtt;
        let (low, high) = self.rtt_range.unwrap_or((info.rtt, info.rtt));
        self.rtt_range = Some((low.min(info.rtt), high.max(info.rtt)));
        self.largest_congestion_window =
            self.largest_congestion_window.max(info.congestion_window_bytes);
        self.largest_receive_window = self.largest_receive_window.max(info.receive_window_bytes);
        if info.in_first_slow_start {
            self.slow_start = since_start;
        }
    }

    /// The state now, with the retransmits since the last call.
    pub fn close_interval(&mut self) -> Option<TcpSample> {
        let info = self.latest?;
        let before = std::mem::replace(&mut self.retransmits_reported, info.retransmits);
        Some(TcpSample {
            retransmits: info.retransmits.saturating_sub(before),
            rtt_seconds: info.rtt.as_secs_f64(),
            rtt_variation_seconds: info.rtt_variation.map(|time| time.as_secs_f64()),
            congestion_window_bytes: info.congestion_window_bytes,
            receive_window_bytes: info.receive_window_bytes,
            path_mtu: info.path_mtu,
            reorder_events: info.reorder_events,
        })
    }

    pub fn stats(&self, omit: Duration, measured: Duration) -> Option<TcpStats> {
        // A flow that something else limits never leaves slow start formally. By this many
        // round trips of doubling, its window has long stopped mattering.
        const RAMP_ROUND_TRIPS: u32 = 16;
        let (info, base) = (self.latest?, self.base?);
        let seconds = |time: Duration| time.as_secs_f64();
        let grown = |pick: fn(&TcpInfo) -> Option<Duration>| {
            Some(seconds(pick(&info)?.saturating_sub(pick(&base)?)))
        };
        let ramp = self.slow_start.min(info.min_rtt.unwrap_or(info.rtt) * RAMP_ROUND_TRIPS);
        Some(TcpStats {
            retransmits: Some(info.retransmits.saturating_sub(base.retransmits)),
            rtt_seconds: self.rtt_sum.checked_div(self.samples).map(seconds),
            min_rtt_seconds: self.rtt_range.map(|(low, _)| seconds(low)),
            max_rtt_seconds: self.rtt_range.map(|(_, high)| seconds(high)),
            base_rtt_seconds: info.min_rtt.map(seconds),
            congestion_window_bytes: self.has_samples().then_some(self.largest_congestion_window),
            receive_window_bytes: self.largest_receive_window,
            receive_window_limited_seconds: grown(|info| info.receive_window_limited),
            send_buffer_limited_seconds: grown(|info| info.send_buffer_limited),
            reorder_events: info
                .reorder_events
                .zip(base.reorder_events)
                .map(|(now, then)| now.saturating_sub(then)),
            mss_bytes: Some(info.mss_bytes),
            congestion: None,
            slow_start: Some(ramp.saturating_sub(omit) > measured / 5),
        })
    }
}

/// Several streams' samples as one: counts and windows summed, times averaged.
pub(crate) fn total(samples: &[TcpSample]) -> Option<TcpSample> {
    let mean = |pick: fn(&TcpSample) -> Option<f64>| {
        Some(samples.iter().map(pick).sum::<Option<f64>>()? / samples.len() as f64)
    };
    Some(TcpSample {
        path_mtu: samples.first()?.path_mtu,
        retransmits: samples.iter().map(|s| s.retransmits).sum(),
        rtt_seconds: mean(|s| Some(s.rtt_seconds))?,
        rtt_variation_seconds: mean(|s| s.rtt_variation_seconds),
        congestion_window_bytes: samples.iter().map(|s| s.congestion_window_bytes).sum(),
        receive_window_bytes: samples.iter().map(|s| s.receive_window_bytes).sum(),
        reorder_events: samples.iter().map(|s| s.reorder_events).sum(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn slow_start_counts_only_where_it_fills_much_of_the_measured_period() {
        let info =
            TcpInfo { min_rtt: Some(millis(50)), in_first_slow_start: true, ..TcpInfo::default() };
        let mut watch = TcpMonitor::default();
        watch.restart(info);
        watch.sample(info, millis(400));
        let flagged = |watch: &TcpMonitor, omit, time| {
            watch.stats(millis(omit), millis(time)).unwrap().slow_start
        };
        assert_eq!(flagged(&watch, 0, 1000), Some(true));
        assert_eq!(flagged(&watch, 1000, 1000), Some(false));
        watch.sample(info, millis(10_000));
        assert_eq!(flagged(&watch, 0, 10_000), Some(false), "limited by something else");
    }
}
