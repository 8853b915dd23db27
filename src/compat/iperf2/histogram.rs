//! The line of `--histograms`.

use engine::Bins;
use protocols::iperf2::{Delays, Timed};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HistogramStyle {
    pub bins: Bins,
    /// Or else the width is named in milliseconds.
    pub in_micros: bool,
    /// Shown beside 99.7.
    pub percentiles: [f64; 2],
}

impl Default for HistogramStyle {
    fn default() -> Self {
        let bins = Bins { width: Duration::from_micros(100), count: 10_000 };
        Self { bins, in_micros: true, percentiles: [5.0, 95.0] }
    }
}

impl HistogramStyle {
    pub fn setting(&self) -> String {
        let Bins { width, count } = self.bins;
        format!("histograms bin-width={:.3} ms, bins={count}", width.as_secs_f64() * 1e3)
    }

    /// What follows the interval. iperf numbers the bins from 1.
    pub fn line(&self, Delays { timed, histogram, worst }: &Delays, is_total: bool) -> String {
        let name = match timed {
            Timed::Datagram => "T8",
            Timed::Frame => "F8",
            Timed::Write => "W8",
            Timed::Bounce => "BB8",
        };
        let (micros, total) = (self.bins.width.as_micros() as u64, histogram.total());
        let width = match self.in_micros || micros % 1000 != 0 {
            true => format!("{micros}us"),
            false => format!("{}ms", micros / 1000),
        };
        let filled = Vec::from_iter(histogram.filled().map(|(bin, n)| format!("{}:{n}", bin + 1)));
        let bin =
            |percent| histogram.percentile(percent).map_or("-".into(), |bin| (bin + 1).to_string());
        let [low, high] = self.percentiles;
        let percentiles = match high > 99.7 {
            true => format!("{low:.2}/99.7/{high:.2}/%={}/{}/{}", bin(low), bin(99.7), bin(high)),
            false => format!("{low:.2}/{high:.2}/99.7%={}/{}/{}", bin(low), bin(high), bin(99.7)),
        };
        // iperf's fence: past the 90th percentile by three times the span from the 10th.
        let fence = histogram
            .percentile(90.0)
            .map(|upper| upper + 3 * upper.saturating_sub(histogram.percentile(10.0).unwrap_or(0)));
        let beyond =
            histogram.filled().filter(|(bin, _)| fence.is_some_and(|fence| *bin > fence + 1));
        let outliers: u64 = beyond.map(|(_, count)| count).sum();
        let mut line = format!(
            "{name}{}-PDF: bin(w={width}):cnt({total}){}{} ({percentiles},Outliers={outliers},obl/obu={}/{})",
            if is_total { "(f)" } else { "" },
            if filled.is_empty() { "" } else { "=" },
            filled.join(","),
            histogram.below,
            histogram.above,
        );
        if let (Timed::Frame, (seconds, at)) = (timed, worst) {
            line += &format!(" ({:.3} ms/{}.{:06})", seconds * 1e3, at.seconds, at.micros);
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wire::iperf2::Stamp;

    #[test]
    fn the_line_is_that_of_iperf_2_1_8() {
        let style = HistogramStyle::default();
        let mut histogram = engine::Histogram::new(style.bins);
        [74e-6, 110e-6, 150e-6, 442e-6, 724e-6].into_iter().for_each(|time| histogram.record(time));
        let worst = (724e-6, Stamp { seconds: 1_798_513_934, micros: 658_029 });
        assert_eq!(
            style.line(&Delays { timed: Timed::Frame, histogram, worst }, true),
            "F8(f)-PDF: bin(w=100us):cnt(5)=1:1,2:2,5:1,8:1 \
             (5.00/95.00/99.7%=1/8/8,Outliers=0,obl/obu=0/0) (0.724 ms/1798513934.658029)"
        );
        let histogram = engine::Histogram::new(style.bins);
        let empty = style.line(&Delays { timed: Timed::Write, histogram, worst }, false);
        assert!(empty.starts_with("W8-PDF: bin(w=100us):cnt(0) (5.00/"), "{empty}");
    }
}
