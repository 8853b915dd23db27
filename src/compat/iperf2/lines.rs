//! One line of figures as iperf 2.1 prints it, as text or as CSV. Which lines are printed, and
//! when, is `printer`'s business.

use super::printer::Style;
use crate::compat::format::{Unit, significant};
use model::{Basis, Interval, UdpSample, units::rate_of};
use protocols::iperf2::{Burst, ExtraCounts, Row, StreamInfo};
use wire::iperf2::Transit;

const PLAIN: &str = " Interval       Transfer     Bandwidth";
const WIDE: &str = " Interval            Transfer    Bandwidth";

/// A value of `-f`. The transfer is always in bytes, at the scale of the rate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Units {
    transfer: Unit,
    rate: Unit,
}

impl Units {
    pub fn from_letter(letter: char) -> Option<Self> {
        let transfer = Unit::from_letter(letter.to_ascii_uppercase())?;
        Some(Self { transfer, rate: Unit::from_letter(letter)? })
    }

    /// "128 KByte", as iperf names a buffer.
    pub fn size(self, bytes: u64) -> String {
        self.transfer.format(bytes as f64).trim_end_matches('s').to_owned()
    }
}

impl Default for Units {
    fn default() -> Self {
        Self { transfer: Unit::ADAPTIVE_BYTES, rate: Unit::ADAPTIVE_BITS }
    }
}

/// Which columns follow the transfer and the bandwidth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Columns {
    None,
    Loss,
    TcpWrites,
    TcpWriteTimes,
    TcpFramesSent,
    TcpReads,
    Bursts,
    TcpDelay,
    UdpWrites,
    UdpFramesSent,
    UdpDelay,
    UdpFrames,
    Bounceback,
}

impl Columns {
    pub fn of(stream: &StreamInfo, style: &Style) -> Self {
        let (enhanced, isochronous) =
            (style.is_enhanced_for(stream), stream.frames.map(|it| it.isochronous));
        match (stream.udp, stream.sends) {
            _ if stream.bounceback && stream.connect_time.is_some() => Self::Bounceback,
            _ if stream.bounceback => Self::None,
            (true, true) if isochronous == Some(true) => Self::UdpFramesSent,
            (false, true) if isochronous == Some(true) => Self::TcpFramesSent,
            (true, false) if enhanced && isochronous == Some(true) => Self::UdpFrames,
            (true, false) if enhanced => Self::UdpDelay,
            (true, false) => Self::Loss,
            (false, false) if stream.trip_times && isochronous == Some(false) => Self::Bursts,
            (false, false) if stream.trip_times => Self::TcpDelay,
            _ if !enhanced => Self::None,
            (true, true) => Self::UdpWrites,
            (false, true) if style.write_times => Self::TcpWriteTimes,
            (false, true) => Self::TcpWrites,
            (false, false) => Self::TcpReads,
        }
    }

    /// What follows "[SUM-cnt]": the columns that add up.
    pub fn sum_heading(self) -> String {
        let rest = match self {
            Self::Loss => "       Lost/Total",
            Self::UdpDelay | Self::UdpFrames => "       Lost/Total    PPS",
            Self::TcpWrites | Self::TcpWriteTimes | Self::TcpFramesSent => "       Write/Err  Rtry",
            Self::TcpDelay | Self::Bursts => return Self::TcpReads.heading(),
            _ => return self.heading(),
        };
        format!("{WIDE}{rest}")
    }

    /// What follows "[ ID]".
    pub fn heading(self) -> String {
        let (start, rest) = match self {
            Self::None => (PLAIN, ""),
            Self::Loss => (PLAIN, "        Jitter   Lost/Total Datagrams"),
            Self::TcpWrites => (WIDE, "       Write/Err  Rtry     Cwnd/RTT(var)        NetPwr"),
            Self::TcpWriteTimes => (
                WIDE,
                "       Write/Err  Rtry     Cwnd/RTT        NetPwr  write-times avg/min/max/stdev (cnt)",
            ),
            Self::TcpFramesSent => {
                (WIDE, "       Write/Err  Rtry     Cwnd/RTT     isoch:tx/miss/slip  NetPwr")
            }
            Self::Bursts => (
                " Burst (start-end)  Transfer     Bandwidth",
                "       XferTime  (DC%)     Reads=Dist          NetPwr",
            ),
            Self::UdpFramesSent => (WIDE, "       Write/Err  PPS  isoch:tx/miss/slip"),
            Self::UdpFrames => (
                WIDE,
                "         Jitter   Lost/Total Latency avg/min/max/stdev  PPS  Frame:rx/lost  latency  NetPwr",
            ),
            Self::TcpReads => (WIDE, "       Reads=Dist"),
            Self::TcpDelay => {
                (WIDE, "    Burst Latency avg/min/max/stdev (cnt/size) inP NetPwr  Reads=Dist")
            }
            Self::UdpWrites => (WIDE, "       Write/Err  PPS"),
            Self::UdpDelay => {
                (WIDE, "         Jitter   Lost/Total  Latency avg/min/max/stdev PPS NetPwr")
            }
            Self::Bounceback => {
                (WIDE, "         BB cnt=avg/min/max/stdev         Rtry  Cwnd/RTT    RPS")
            }
        };
        format!("{start}{rest}")
    }
}

/// The figures of one stream, or of a sum.
pub struct Line {
    pub interval: Interval,
    pub extra: ExtraCounts,
    pub is_sum: bool,
}

impl Line {
    pub fn of(row: &Row) -> Self {
        Self::new(row.interval.clone(), row.extra, false)
    }

    /// iperf counts a bounceback test's replies with its requests.
    fn new(mut interval: Interval, extra: ExtraCounts, is_sum: bool) -> Self {
        interval.bytes += extra.echoed_bytes;
        interval.bits_per_second = rate_of(interval.bytes, interval.end - interval.start);
        Self { interval, extra, is_sum }
    }

    pub fn sum(rows: &[Row]) -> Option<Self> {
        let mut extra = ExtraCounts::default();
        rows.iter().for_each(|row| extra.merge(&row.extra));
        let mut interval = protocols::iperf2::sum_of(rows.iter().map(|row| &row.interval))?;
        interval.end = interval.end.max(rows.first()?.sum_end);
        interval.bits_per_second = rate_of(interval.bytes, interval.end - interval.start);
        Some(Self::new(interval, extra, true))
    }

    /// A burst's own line, whose duty cycle is its share of the `period`.
    pub fn of_burst(burst: &Burst, period_seconds: f64, units: Units) -> String {
        let interval = Interval::new(burst.written, burst.arrived, burst.bytes, Basis::Receiver);
        let extra = ExtraCounts { calls: burst.calls, ..ExtraCounts::default() };
        let (line, took) = (Self::new(interval, extra, false), burst.arrived - burst.written);
        let (figures, share) =
            (line.text(Columns::None, units), significant(100.0 * took / period_seconds, 2));
        format!(
            "{figures}  {:6.3} ms ({share}%)  {}  {}",
            took * 1e3,
            line.reads(),
            line.power(took)
        )
    }

    pub fn span(&self) -> String {
        format!("{:.4}-{:.4} sec", self.interval.start, self.interval.end)
    }

    fn per_second(&self, count: u64) -> f64 {
        rate_of(count, self.interval.end - self.interval.start) / 8.0
    }

    fn udp(&self) -> UdpSample {
        self.interval.udp.unwrap_or_default()
    }

    /// Everything after the stream's label.
    pub fn text(&self, columns: Columns, units: Units) -> String {
        let transfer = units.transfer.format(self.interval.bytes as f64);
        let rate = units.rate.format(self.interval.bits_per_second / 8.0);
        let more = match columns {
            Columns::None => String::new(),
            Columns::Loss => self.loss(),
            Columns::TcpWrites | Columns::TcpWriteTimes | Columns::TcpFramesSent => {
                self.tcp_writes(columns)
            }
            Columns::TcpReads => self.reads(),
            Columns::TcpDelay | Columns::Bursts if self.is_sum => self.reads(),
            Columns::Bursts => format!("  {} ms{}", delay_stats(&self.extra.delay), self.reads()),
            Columns::TcpDelay => self.block_delay() + &self.reads(),
            Columns::UdpWrites => self.udp_writes(),
            Columns::UdpFramesSent => format!("{}  {:>7}", self.udp_writes(), self.frames_sent()),
            Columns::UdpDelay | Columns::UdpFrames if self.is_sum => {
                let (lost, total, _) = self.lost();
                format!("  {lost}/{total} {:8.0} pps", self.per_second(self.udp().datagrams))
            }
            Columns::UdpDelay | Columns::UdpFrames => {
                let ExtraCounts { delay, frames, missed_frames, frame_delay, .. } = &self.extra;
                let (rate, power) = (self.per_second(self.udp().datagrams), self.power(delay.mean));
                let frames = match columns {
                    Columns::UdpDelay => String::new(),
                    _ => format!(" {frames:3}/{missed_frames}  {} ms ", delay_stats(frame_delay)),
                };
                format!("{} {} ms {rate:.0} pps {frames}{power}", self.loss(), delay_stats(delay))
            }
            Columns::Bounceback => self.bounces(),
        };
        format!("{}  {transfer}  {rate}/sec{more}", self.span())
    }

    fn jitter_ms(&self) -> Option<f64> {
        Some(self.udp().jitter_seconds.or(self.udp().batch_jitter_seconds)? * 1e3)
    }

    /// Lost, total, and the first as a percentage of the second.
    fn lost(&self) -> (u64, u64, f64) {
        let (udp, lost) = (self.udp(), self.udp().lost.unwrap_or(0));
        (lost, udp.datagrams.saturating_add(lost), udp.loss_percent().unwrap_or(0.0))
    }

    fn loss(&self) -> String {
        let (lost, total, percent) = self.lost();
        let jitter = match (self.is_sum, self.jitter_ms()) {
            (true, _) => String::new(),
            (false, Some(jitter)) => format!("{jitter:6.3} ms"),
            (false, None) => "     - ms".into(),
        };
        format!("  {jitter} {lost}/{total} ({}%)", significant(percent, 2))
    }

    /// iperf's "network power": bytes a second over the delay, in millions.
    fn power(&self, delay_seconds: f64) -> String {
        match self.interval.bits_per_second / 8e6 / delay_seconds {
            power if !power.is_finite() || delay_seconds < 0.0 => "-".into(),
            power if power < 10.0 => format!("{power:.6}"),
            power if power < 100.0 => format!("{power:.2}"),
            power => format!("{power:.0}"),
        }
    }

    fn udp_writes(&self) -> String {
        let sent = self.udp().datagrams;
        format!("  {sent}/{} {:8.0} pps", self.extra.refused, self.per_second(sent))
    }

    fn frames_sent(&self) -> String {
        format!("{}/{}/{}", self.extra.frames, self.extra.missed_frames, self.extra.slips)
    }

    fn tcp_writes(&self, columns: Columns) -> String {
        let mut text = format!("  {}/{}", self.extra.calls.iter().sum::<u64>(), self.extra.refused);
        if self.is_sum {
            return text
                + &self
                    .interval
                    .tcp
                    .map_or(String::new(), |tcp| format!("{:10}", tcp.retransmits));
        }
        if let Some(tcp) = self.interval.tcp {
            let (window, rtt) = (tcp.congestion_window_bytes / 1024, tcp.rtt_seconds * 1e6);
            let variation = tcp.rtt_variation_seconds.filter(|_| columns == Columns::TcpWrites);
            let variation = variation.map_or(String::new(), |time| format!("({:.0})", time * 1e6));
            text += &format!(" {:10} {window:8}K/{rtt:.0}{variation} us", tcp.retransmits);
        }
        if columns == Columns::TcpFramesSent {
            text += &format!("  {:>13}      ", self.frames_sent());
        }
        text.extend(self.interval.tcp.map(|tcp| format!("  {}", self.power(tcp.rtt_seconds))));
        if columns == Columns::TcpWriteTimes {
            text +=
                &format!("  {} ms ({})", delay_stats(&self.extra.delay), self.extra.delay.count);
        }
        text
    }

    fn reads(&self) -> String {
        let bins = self.extra.calls.map(|calls| calls.to_string()).join(":");
        format!("  {}={bins}", self.extra.calls.iter().sum::<u64>())
    }

    fn block_delay(&self) -> String {
        let delay = &self.extra.delay;
        let size = self.interval.bytes.checked_div(delay.count).unwrap_or(0);
        // Little's law gives the bytes that are on their way at any moment.
        let in_progress = size_text(self.interval.bits_per_second / 8.0 * delay.mean.max(0.0));
        let power = self.power(delay.mean);
        format!("  {} ms ({}/{size}) {in_progress} {power}", delay_stats(delay), delay.count)
    }

    fn bounces(&self) -> String {
        let trips = &self.extra.delay;
        let tcp = self.interval.tcp.map_or(String::new(), |tcp| {
            let (window, rtt) = (tcp.congestion_window_bytes / 1024, tcp.rtt_seconds * 1e6);
            format!(" {:4} {window:4}K/{rtt:.0} us", tcp.retransmits)
        });
        let rate = if trips.mean > 0.0 { 1.0 / trips.mean } else { 0.0 };
        format!("    {}={} ms{tcp}    {rate:.0} rps", trips.count, delay_stats(trips))
    }

    /// The second line of a bounceback test with `--trip-times`.
    pub fn one_way(&self) -> Option<String> {
        let [to, from] = &self.extra.one_way;
        let (span, count) = (self.span(), to.count);
        (count > 0).then(|| {
            format!(
                "{span}  OWD Delays (ms) Cnt={count} To={} From={}",
                delay_stats(to),
                delay_stats(from)
            )
        })
    }

    /// The columns after the stream's id.
    pub fn csv(&self) -> String {
        let Interval { start, end, bytes, bits_per_second, basis, .. } = self.interval;
        let mut row = format!("{start:.1}-{end:.1},{bytes},{bits_per_second:.0}");
        if self.interval.udp.is_some() && basis == Basis::Receiver {
            let (lost, total, percent) = self.lost();
            let jitter = self.jitter_ms().map_or(String::new(), |jitter| format!("{jitter:.3}"));
            let reordered = self.udp().reordered.unwrap_or(0);
            row += &format!(",{jitter},{lost},{total},{percent:.3},{reordered}");
        }
        row
    }
}

pub fn size_text(bytes: f64) -> String {
    Units::default().size(bytes as u64)
}

/// Mean, least, greatest and deviation, in milliseconds.
fn delay_stats(delay: &Transit) -> String {
    let figures = [delay.mean, delay.min, delay.max, delay.deviation()];
    let text = |seconds: f64| match delay.count {
        0 => "-".into(),
        _ => format!("{:.3}", seconds * 1e3),
    };
    figures.map(text).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::TcpSample;

    fn line(bytes: u64, end: f64) -> Line {
        let interval = Interval::new(0.0, end, bytes, Basis::Receiver);
        Line { interval, extra: ExtraCounts::default(), is_sum: false }
    }

    #[test]
    fn a_udp_receiver_s_line_is_that_of_iperf_2_1_8() {
        let mut line = line(135_240, 1.0094);
        line.interval.udp = Some(UdpSample {
            datagrams: 92,
            lost: Some(1),
            jitter_seconds: Some(3e-6),
            ..UdpSample::default()
        });
        assert_eq!(
            line.text(Columns::Loss, Units::default()),
            "0.0000-1.0094 sec   132 KBytes  1.07 Mbits/sec   0.003 ms 1/93 (1.1%)"
        );
        assert_eq!(line.csv(), "0.0-1.0,135240,1071845,0.003,1,93,1.075,0");
    }

    #[test]
    fn an_enhanced_tcp_sender_s_line_is_that_of_iperf_2_1_8() {
        let mut line = line(655_360, 0.5);
        line.extra.calls[7] = 5;
        line.interval.tcp = Some(TcpSample {
            rtt_seconds: 0.003_001,
            rtt_variation_seconds: Some(0.005_753),
            congestion_window_bytes: 1151 * 1024,
            ..TcpSample::default()
        });
        assert_eq!(
            line.text(Columns::TcpWrites, Units::default()),
            "0.0000-0.5000 sec   640 KBytes  10.5 Mbits/sec  5/0          0     1151K/3001(5753) us  437"
        );
    }

    #[test]
    fn a_delay_that_was_not_measured_is_not_shown_as_zero() {
        let text = line(0, 1.0).text(Columns::UdpDelay, Units::default());
        assert!(text.ends_with("- ms 0/0 (0%) -/-/-/- ms 0 pps -"), "{text}");
    }
}
