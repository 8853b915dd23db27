//! The one line in which a client describes its test.

use super::{OLD_DATA_PORT, STAMPED_BYTES, Version};
use model::{Direction, Directions, Plan, Role, Transport, text::printable, units};
use std::{ops::RangeInclusive, str::FromStr, time::Duration};

const NO_HOST: &str = "_NULL_";
const NO_BUFFER_LIMIT: u64 = i32::MAX as u64;
const NO_RATE_LIMIT: u64 = u32::MAX as u64;

/// The `-f` options, which shape the server's report too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Format(u32);

impl Format {
    pub const SENT_TOO: Self = Self(1);
    pub const RUNNING_TOTAL: Self = Self(4);
    pub const NO_DROPS: Self = Self(8);
    pub const NO_LOSS: Self = Self(16);
    pub const PARSE: Self = Self(64);
    pub const NO_RETRANSMITS: Self = Self(256);
    pub const RTT: Self = Self(2048);
    /// goodput's own: the congestion window, as nuttcp 8 prints it.
    pub const WINDOW: Self = Self(1 << 20);

    pub fn has(self, option: Self) -> bool {
        self.0 & option.0 != 0
    }

    pub fn set(&mut self, option: Self, on: bool) {
        self.0 = if on { self.0 | option.0 } else { self.0 & !option.0 };
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    pub direction: Direction,
    pub udp: bool,
    /// The size of a write or a datagram, and the unit in which streams take turns.
    pub buffer_bytes: u32,
    /// Over all streams.
    pub buffers: Option<u64>,
    pub time: Option<Duration>,
    pub streams: u16,
    /// Of the first stream; each further stream takes the next.
    pub port: u16,
    /// The receiver opens the TCP data connections, not the sender.
    pub flipped: bool,
    /// Over all streams.
    pub kilobits_per_second: Option<u64>,
    /// The sender never catches up after falling behind its rate.
    pub instantaneous: bool,
    pub interval: Option<Duration>,
    /// The server's socket buffer.
    pub window_bytes: Option<u32>,
    pub mss_bytes: Option<u32>,
    pub tos: Option<u8>,
    pub no_delay: bool,
    pub format: Format,
    /// The receiver reports how far the gaps between datagrams stray from the rate's.
    pub jitter: bool,
    /// The client will give its own account after the test, if the server is goodput too.
    pub from_goodput: bool,
    /// The server is asked to be the client of this host, and to relay the output.
    pub third_party: Option<String>,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            direction: Direction::Up,
            udp: false,
            buffer_bytes: 64 * 1024,
            buffers: None,
            time: None,
            streams: 1,
            port: OLD_DATA_PORT,
            flipped: false,
            kilobits_per_second: None,
            instantaneous: false,
            interval: None,
            window_bytes: None,
            mss_bytes: None,
            tos: None,
            no_delay: false,
            format: Format::RTT,
            jitter: false,
            from_goodput: false,
            third_party: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParamsError {
    #[error("the parameter line has no '{0}'")]
    Missing(&'static str),
    #[error("'{key} = {value}' is not valid")]
    Invalid { key: &'static str, value: String },
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

struct Fields<'a>(&'a str);

impl Fields<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        let mut pairs = self.0.split(',').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    }

    fn read<T>(
        &self,
        key: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, ParamsError> {
        let invalid = |text| ParamsError::Invalid { key, value: printable(text, 30) };
        self.text(key).map(|text| parse(text).ok_or_else(|| invalid(text))).transpose()
    }

    fn within<T: FromStr + PartialOrd>(
        &self,
        key: &'static str,
        range: RangeInclusive<T>,
    ) -> Result<T, ParamsError> {
        let value = self.read(key, |text| text.parse().ok().filter(|n| range.contains(n)))?;
        value.ok_or(ParamsError::Missing(key))
    }

    /// A count of which 0, like absence, means "not set".
    fn count(&self, key: &'static str, most: u32) -> Result<Option<u32>, ParamsError> {
        let value = self.read(key, |text| text.parse().ok().filter(|n| *n <= most))?;
        Ok(value.filter(|n| *n != 0))
    }

    fn is_set(&self, key: &'static str) -> Result<bool, ParamsError> {
        Ok(self.count(key, u32::MAX)?.is_some())
    }

    fn time(&self, key: &'static str) -> Result<Option<Duration>, ParamsError> {
        let time = self.read(key, |text| units::time_from_seconds(text.parse().ok()?))?;
        let whole_microseconds = |time: Duration| (time.as_secs_f64() * 1e6).round() as u64;
        Ok(time.map(whole_microseconds).filter(|n| *n != 0).map(Duration::from_micros))
    }
}

impl Params {
    /// A datagram of 4 bytes or fewer is a marker.
    pub const DATAGRAM_BYTES: RangeInclusive<u32> = 5..=65_507;
    pub const FASTEST_KILOBITS: u64 = NO_RATE_LIMIT - 1;

    pub fn parse(line: &str) -> Result<Self, ParamsError> {
        let fields = Fields(line);
        let host = |text: &str| {
            let plain = |c: char| c.is_ascii_alphanumeric() || "-.:_".contains(c);
            ((1..=255).contains(&text.len()) && text.chars().all(plain)).then(|| text.to_owned())
        };
        let third_party = fields.read("thirdparty", host)?.filter(|host| host != NO_HOST);
        for (key, name) in [("traceroute", "traceroute (-xt)"), ("multicast", "multicast (-m)")] {
            if fields.is_set(key)? {
                return Err(ParamsError::Unsupported(name));
            }
        }
        let udp = fields.is_set("udp")?;
        let flipped = fields.is_set("reverse")?;
        if udp && flipped {
            return Err(ParamsError::Unsupported("flipping (-F) a UDP test"));
        }
        let buffer_bytes = if udp { Self::DATAGRAM_BYTES } else { 1..=i32::MAX as u32 };
        let relayed = third_party.is_some();
        let buffer_bytes = match (relayed && fields.text("buflen") == Some("0"), udp) {
            (true, true) => 1024,
            (true, false) => Self::default().buffer_bytes,
            (false, _) => fields.within("buflen", buffer_bytes)?,
        };
        let streams = fields.within("nstream", 1..=Plan::MAX_STREAMS as u16)?;
        let up = fields.within("trans", 0..=1)? == 1;
        let mut rate = Some(fields.within("rate", 0..=NO_RATE_LIMIT)?)
            .filter(|rate| ![0, NO_RATE_LIMIT].contains(rate));
        let mut buffers =
            Some(fields.within("nbuf", 1..=u64::MAX)?).filter(|n| *n != NO_BUFFER_LIMIT);
        // A client leaves these two conversions to a third party, which chooses the buffer size.
        let size = u64::from(buffer_bytes);
        if relayed && fields.is_set("rate_pps")? {
            rate = rate.map(|packets| (packets * size / 125).clamp(1, Self::FASTEST_KILOBITS));
        }
        if relayed && fields.is_set("nbuf_bytes")? {
            // This one count would read as "no limit".
            buffers = buffers
                .map(|bytes| (bytes / size).max(1))
                .map(|n| n - u64::from(n == NO_BUFFER_LIMIT));
        }
        Ok(Self {
            direction: if up { Direction::Up } else { Direction::Down },
            udp,
            buffer_bytes,
            buffers,
            time: fields.time("timeout")?,
            streams,
            port: fields.within("port", 1024..=u16::MAX - (streams - 1))?,
            flipped,
            kilobits_per_second: rate,
            instantaneous: fields.is_set("irate")?,
            interval: fields.time("interval")?,
            window_bytes: fields.count("win", i32::MAX as u32)?,
            mss_bytes: fields.count("datamss", u16::MAX.into())?,
            tos: fields.read("tos", |hex| u8::from_str_radix(hex, 16).ok())?.filter(|n| *n != 0),
            no_delay: fields.is_set("nodelay")?,
            format: Format(fields.count("format", u32::MAX)?.unwrap_or(0)),
            jitter: udp && fields.is_set("do_jitter")?,
            from_goodput: fields.is_set("goodput")?,
            third_party,
        })
    }

    /// Servers find each key at a fixed distance from its comma, so the spacing matters.
    pub fn line(&self) -> String {
        let seconds = |time: Option<Duration>| time.unwrap_or_default().as_secs_f64();
        // A server reads the keys of the version that the line claims, and needs them all.
        let (version, later_keys) = match self.jitter {
            true => (
                Version(7, 0, 1),
                " , ssm = 0 , affinity = -1 , maxburst = 1 , do_jitter = 4 , do_owd = 0",
            ),
            false => (Version::CLAIMED, ""),
        };
        format!(
            "buflen = {}, nbuf = {}, win = {}, nstream = {}, rate = {}, port = {}, trans = {}, \
             braindead = 0, timeout = {:.6}, udp = {}, vers = {}, interval = {:.6}, reverse = {}, \
             format = {}, traceroute = 0, irate = {}, thirdparty = {} , multicast = 0 , \
             datamss = {} , tos = {:X} , nbuf_bytes = 0 , rate_pps = 0 , nodelay = {}{later_keys}{}\n",
            self.buffer_bytes,
            self.buffers.unwrap_or(NO_BUFFER_LIMIT),
            self.window_bytes.unwrap_or(0),
            self.streams,
            self.kilobits_per_second.unwrap_or(NO_RATE_LIMIT),
            self.port,
            u8::from(self.direction == Direction::Up),
            seconds(self.time),
            u8::from(self.udp),
            version,
            seconds(self.interval),
            u8::from(self.flipped),
            // goodput reads the loss from this column, whether or not it shows it.
            self.format.0
                & !(Format::NO_DROPS.0
                    * u32::from(self.from_goodput && self.third_party.is_none())),
            u8::from(self.instantaneous),
            self.third_party.as_ref().map_or(NO_HOST.into(), |host| format!("{host} , brief3 = 1")),
            self.mss_bytes.unwrap_or(0),
            self.tos.unwrap_or(0),
            u8::from(self.no_delay),
            if self.from_goodput { " , goodput = 1" } else { "" },
        )
    }

    /// The settings that a server of this version would pass over without a word.
    pub fn unknown_to(&self, server: Version) -> Vec<&'static str> {
        let sends = self.direction == Direction::Down;
        [
            (sends && self.mss_bytes.is_some(), Version(5, 2, 1), "the segment size"),
            (sends && self.tos.is_some(), Version(5, 3, 1), "the DSCP"),
            (sends && self.no_delay, Version(5, 5, 1), "no-delay"),
        ]
        .into_iter()
        .filter_map(|(asked, since, name)| (asked && server < since).then_some(name))
        .collect()
    }

    /// The end that opens the data connections, or sends the first datagram.
    pub fn opener(&self) -> Role {
        let sender = Role::sender_of(self.direction);
        if self.flipped { sender.other() } else { sender }
    }

    pub fn ports(&self) -> RangeInclusive<u16> {
        self.port..=self.port.saturating_add(self.streams.saturating_sub(1))
    }

    /// Whether each datagram says how many bytes have been sent.
    pub fn is_stamped(&self) -> bool {
        self.udp && self.interval.is_some() && self.buffer_bytes as usize >= STAMPED_BYTES
    }

    /// The test as the server runs it.
    pub fn plan(&self) -> Plan {
        Plan {
            transport: if self.udp { Transport::Udp } else { Transport::Tcp },
            direction: match self.direction {
                Direction::Up => Directions::Up,
                Direction::Down => Directions::Down,
            },
            time: self.time,
            blocks: self.buffers,
            streams: self.streams.into(),
            rate_bits_per_second: self.kilobits_per_second.map(|rate| rate.saturating_mul(1000)),
            length_bytes: Some(self.buffer_bytes),
            window_bytes: self.window_bytes,
            mss_bytes: self.mss_bytes.filter(|_| !self.udp),
            no_delay: self.no_delay && !self.udp,
            tos: self.tos,
            interval: self.interval,
            ..Plan::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As nuttcp 6.1.2 sends it for `-R5m`.
    const REAL: &str = "buflen = 65536, nbuf = 2147483647, win = 0, nstream = 1, rate = 5000, \
        port = 5001, trans = 1, braindead = 0, timeout = 10.000000, udp = 0, vers = 6.1.2, \
        interval = 0.000000, reverse = 0, format = 2048, traceroute = 0, irate = 0, \
        thirdparty = _NULL_ , multicast = 0 , datamss = 0 , tos = 0 , nbuf_bytes = 0 , \
        rate_pps = 0 , nodelay = 0\n";

    #[test]
    fn a_real_line_is_read_and_written_to_the_byte() {
        let params = Params {
            time: Some(Duration::from_secs(10)),
            kilobits_per_second: Some(5000),
            ..Params::default()
        };
        assert_eq!(params.line(), REAL);
        assert_eq!(Params::parse(REAL), Ok(params));
    }

    #[test]
    fn every_setting_survives_the_line() {
        let params = Params {
            direction: Direction::Down,
            buffers: Some(7),
            streams: 128,
            port: 65_408,
            flipped: true,
            instantaneous: true,
            interval: Some(Duration::from_millis(100)),
            window_bytes: Some(1 << 20),
            mss_bytes: Some(1200),
            tos: Some(0xb8),
            no_delay: true,
            from_goodput: true,
            ..Params::default()
        };
        assert_eq!(Params::parse(&params.line()).as_ref(), Ok(&params));
        assert_eq!(params.opener(), Role::Client);
        assert_eq!(params.unknown_to(Version(5, 3, 1)), ["no-delay"]);
    }

    #[test]
    fn what_cannot_be_served_is_named() {
        for (from, to, words) in [
            ("_NULL_", "a/b", "thirdparty = a/b"),
            ("multicast = 0", "multicast = 4", "multicast"),
            ("traceroute = 0", "traceroute = 1", "traceroute"),
            ("nstream = 1", "nstream = 129", "nstream = 129"),
            ("nstream = 1", "nstream = 0", "nstream = 0"),
            ("port = 5001", "port = 22", "port = 22"),
            ("udp = 0", "udp = 1", "buflen = 65536"),
            ("10.000000", "nan", "timeout = nan"),
            ("10.000000", "-1", "timeout = -1"),
            ("tos = 0", "tos = 100", "tos = 100"),
            ("trans = 1,", "", "no 'trans'"),
        ] {
            let error = Params::parse(&REAL.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
