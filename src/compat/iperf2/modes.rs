//! The flags that choose a workload, or what is timed. No I/O.

use super::{
    histogram::HistogramStyle,
    options::{Flags, Read},
    table::Key,
    values,
};
use crate::compat::{
    flags::UsageError,
    values::{leading_number, seconds, with_optional},
};
use engine::Bins;
use model::{Directions, Plan, Request, Transport};
use protocols::iperf2::{Bounceback, Extras, Instruments, Retries, Start};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use wire::iperf2::{Frames, Header, Mode};

/// iperf's limit, which its server holds a client to.
const MAX_WAIT: Duration = Duration::from_secs(3600);
const PERIOD_SECONDS: std::ops::RangeInclusive<f64> = 1e-5..=600.0;

impl Flags {
    fn milliseconds(&self, key: Key) -> Read<Duration> {
        let read = |text: &str| match leading_number(text)? {
            (number @ 0.0..=10_000.0, "") => Some(Duration::from_secs_f64(number / 1e3)),
            _ => None,
        };
        self.get(key, |given| given.read("0 to 10000 ms", read))
    }

    pub fn bounceback(&self) -> Read<Bounceback> {
        let hold = self.milliseconds(Key::BounceHold)?.unwrap_or_default();
        let period = self.time(Key::BouncePeriod)?.unwrap_or(Duration::from_secs(1));
        self.get(Key::Bounceback, |given| {
            Ok(Bounceback {
                burst: if given.value.is_some() { given.number(1..=1_000_000)? } else { 10 },
                period,
                hold,
                quick_ack: !self.has(Key::BounceNoQuickAck),
            })
        })
    }

    pub fn frames(&self, plan: &Plan, mode: Mode) -> Read<Frames> {
        let gap = self.milliseconds(Key::Gap)?.unwrap_or_default();
        let microhertz = |per_second: f64| {
            PERIOD_SECONDS.contains(&per_second.recip()).then(|| (per_second * 1e6).round() as u64)
        };
        let isochronous = |text: &str| {
            let (per_second, rates) = with_optional(if text.is_empty() { "60" } else { text }, ':');
            let per_second = per_second.parse().ok()?;
            let (mean, deviation) = with_optional(rates.unwrap_or("20m"), ',');
            let rate = |text: &str| match text.strip_suffix(['p', 'P']).filter(|_| plan.is_udp()) {
                Some(count) => {
                    let bits =
                        f64::from(count.parse::<u32>().ok()?) * f64::from(plan.block_bytes()) * 8.0;
                    ((bits * per_second) as u64).try_into().ok()
                }
                None => u32::try_from(values::bits(text)?).ok(),
            };
            Some(Frames {
                isochronous: true,
                microhertz: microhertz(per_second)?,
                mean: rate(mean).filter(|mean| *mean > 0)?,
                deviation: rate(deviation.unwrap_or("0"))?,
                gap,
            })
        };
        let expected = "FPS:MEAN,DEVIATION, such as 60:20m,1m, with rates up to 4g";
        if let Some(frames) =
            self.get(Key::Isochronous, |given| given.read(expected, isochronous))?
        {
            let least = Header { mode, frames: Some(frames), ..Header::default() }.datagram_bytes();
            if plan.is_udp() && (plan.block_bytes() as usize) < least {
                return Err(UsageError(format!("--isochronous needs an -l of {least} or more")));
            }
            return Ok(Some(frames));
        }
        let period = |text: &str| microhertz(seconds(text)?.as_secs_f64().recip());
        let period =
            self.get(Key::BurstPeriod, |given| given.read("0.00001 to 600 seconds", period))?;
        let bytes = self.size(Key::BurstSize, 1..=i32::MAX as u32)?;
        if period.is_none() && bytes.is_none() {
            return Ok(None);
        } else if plan.is_udp() && mode != Mode::Upload {
            return Err(UsageError("iperf cannot ask a server for bursts of UDP".into()));
        }
        let (microhertz, mean) = (period.unwrap_or(1_000_000), bytes.unwrap_or(1 << 20));
        Ok(Some(Frames { isochronous: false, microhertz, mean, deviation: 0, gap }))
    }

    pub fn histograms(&self) -> Read<HistogramStyle> {
        let read = |text: &str| {
            let (usual, mut parts) = (HistogramStyle::default(), text.split(','));
            if text.is_empty() {
                return Some(usual);
            }
            let (width, unit) = leading_number(parts.next()?)?;
            let micros = match unit {
                "u" | "us" => width,
                "" | "m" | "ms" => width * 1e3,
                _ => return None,
            };
            let width =
                (1.0..=1e8).contains(&micros).then(|| Duration::from_micros(micros as u64))?;
            let count = parts.next().map_or(Some(usual.bins.count.into()), values::amount)?;
            let count = (1..=1_000_000).contains(&count).then_some(count as u32)?;
            let mut percent = |usual: f64| {
                let percent = parts.next().map_or(Ok(usual), str::parse).ok();
                percent.filter(|percent| (0.0..=100.0).contains(percent))
            };
            let percentiles = [percent(usual.percentiles[0])?, percent(usual.percentiles[1])?];
            Some(HistogramStyle {
                bins: Bins { width, count },
                in_micros: unit.starts_with('u'),
                percentiles,
            })
        };
        let expected = "WIDTH[u|m],BINS[,LOW,HIGH], such as 100u,10000,5,95";
        self.get(Key::Histograms, |given| given.read(expected, read))
    }

    pub fn start(&self) -> Read<Start> {
        let at = |text: &str| {
            let time =
                UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(text.parse().ok()?).ok()?)?;
            (time <= SystemTime::now() + MAX_WAIT).then_some(Start::At(time))
        };
        let after = |text: &str| seconds(text).filter(|delay| *delay <= MAX_WAIT).map(Start::After);
        let expected = "a Unix time at most an hour from now";
        let at = self.get(Key::StartTime, |given| given.read(expected, at))?;
        let after = self.get(Key::StartDelay, |given| given.read("0 to 3600 seconds", after))?;
        Ok(at.or(after.filter(|start| *start != Start::After(Duration::ZERO))))
    }

    /// iperf 2.1 is given a count, and 2.2 a time.
    pub fn retries(&self) -> Result<Retries, UsageError> {
        let time = self.time(Key::RetryTime)?;
        let usual = Duration::from_millis(if time.is_some() { 1000 } else { 200 });
        let pause = self.time(Key::RetryPause)?.unwrap_or(usual).max(Duration::from_millis(10));
        let count = self.get(Key::Retries, |given| given.number(0..=u32::MAX))?;
        let in_time = time.unwrap_or_default().div_duration_f64(pause).ceil() as u32;
        Ok(Retries { count: count.unwrap_or(in_time), pause })
    }

    /// How many times to connect.
    pub fn connect_only(&self, plan: &Plan) -> Read<u64> {
        self.get(Key::ConnectOnly, |given| {
            let usual = if plan.interval.is_some() { 0 } else { 10 };
            let count = if given.value.is_some() { given.number(0..=u32::MAX)? } else { usual };
            Ok(if count == 0 { u64::MAX } else { count.into() })
        })
    }

    /// The TCP streams that run beside `test`, without its marks and limits.
    pub fn working_load(&self, test: &Request) -> Read<(Request, Extras)> {
        let read = |text: &str| {
            let (way, streams) = with_optional(text, ',');
            let way = match way.to_ascii_lowercase().as_str() {
                "up" => (Mode::Upload, Directions::Up),
                "down" => (Mode::Reverse, Directions::Down),
                "bidir" | "" => (Mode::FullDuplex, Directions::Duplex),
                _ => return None,
            };
            let streams = streams.unwrap_or("1").parse().ok()?;
            (1..=Plan::MAX_STREAMS).contains(&streams).then_some((way, streams))
        };
        let congestion = self.name(Key::LoadCongestion)?;
        self.get(Key::WorkingLoad, |given| {
            let ((mode, direction), streams) =
                given.read("up, down or bidir, and ,STREAMS", read)?;
            let Plan { time, omit, interval, ip_version, bind, device, .. } = test.plan.clone();
            let (transport, congestion) = (Transport::Tcp, congestion.clone());
            let length_bytes = Some(Plan::DEFAULT_BLOCK_BYTES);
            #[rustfmt::skip]
            let plan = Plan {
                transport, direction, streams, congestion, length_bytes,
                time, omit, interval, ip_version, bind, device,
                ..Plan::default()
            };
            let instruments = Instruments { detailed: true, ..Instruments::default() };
            let extras = Extras { mode: Some(mode), instruments, ..Extras::default() };
            Ok((Request::new(test.target.clone(), plan), extras))
        })
    }
}
