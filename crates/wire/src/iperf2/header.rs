//! The client header: what a stream asks of the server, in its first bytes.

use super::{
    FrameMark, Frames, Stamp, Version,
    fields::{half_word, joined, put, put_half_word, put_word, word},
};
use std::time::Duration;

const CONNECT_BACK: u32 = 0x8000_0000;
const EXTENDED: u32 = 0x4000_0000;
const UDP_OPTIONS: u32 = 0x2000_0000;
const PERMIT_KEY: u32 = 0x1000_0000;
pub(super) const WIDE_IDS: u32 = 0x0800_0000;
const SAME_SOCKET: u32 = 0x0400_0000;
const WANTS_ACK: u32 = 0x0200_0000;
pub(super) const BOUNCEBACK: u32 = 0x0080_0000;
const HAS_LENGTH: u32 = 0x0001_0000;
const AT_ONCE: u32 = 1;

const ISOCHRONOUS: u16 = 0x0001;
const NO_REPORT: u16 = 0x0008;
const TRIP_TIMES: u16 = 0x0010;
const HAS_FRAME_SETTINGS: u16 = 0x0040;
const FQ_RATE: u16 = 0x0200;
const REVERSE: u16 = 0x0400;
const FULL_DUPLEX: u16 = 0x0800;
const SCHEDULED: u16 = 0x1000;
const BURSTS: u16 = 0x2000;
const PREFETCH: u16 = 0x4000;
const QUICK_ACK: u16 = 0x8000;
/// Among the lower flags.
const CONGESTION: u16 = 0x8000;
/// 2.0.13's only extended flag: the rate counts datagrams.
const OLD_PACKET_RATE: u16 = 0x0001;

const BASE_BYTES: usize = 24;
const EXTENDED_BYTES: usize = 60;
const TIMED_BYTES: usize = 80;
const FRAMED_BYTES: usize = TIMED_BYTES + Frames::BYTES;
/// In a datagram, 32 bytes of isochronous fields stand before the start time.
const UDP_GAP: usize = 32;
const PREFIX_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Mode {
    #[default]
    Upload,
    /// `-d`: the server connects back at once.
    Dual,
    /// `-r`: the server connects back when the upload has ended.
    Tradeoff,
    /// `-R`: the server sends on this socket.
    Reverse,
    /// Both ends send on this socket.
    FullDuplex,
}

impl Mode {
    pub fn connects_back(self) -> bool {
        matches!(self, Self::Dual | Self::Tradeoff)
    }

    pub fn answers_on_same_socket(self) -> bool {
        matches!(self, Self::Reverse | Self::FullDuplex)
    }
}

/// How long one stream runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    Time(Duration),
    Bytes(u32),
}

impl Amount {
    pub const MAX_BYTES: u32 = i32::MAX as u32;
    /// The longest time that the field holds, 248 days: the way to say "until I stop".
    pub const ENDLESS: Self = Self::Time(Duration::from_millis(i32::MAX as u64 * 10));

    fn decode(field: u32) -> Option<Self> {
        match field as i32 {
            0 => None,
            ticks @ ..0 => {
                Some(Self::Time(Duration::from_millis(u64::from(ticks.unsigned_abs()) * 10)))
            }
            _ => Some(Self::Bytes(field)),
        }
    }

    fn encode(self) -> u32 {
        match self {
            Self::Bytes(bytes) => bytes.min(Self::MAX_BYTES),
            Self::Time(time) => {
                (time.as_millis().div_ceil(10).clamp(1, i32::MAX as u128) as u32).wrapping_neg()
            }
        }
    }
}

/// Everything that any layout can say. What a layout leaves out has its default.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Header {
    pub mode: Mode,
    pub streams: Option<u32>,
    /// Where the client listens for a connect-back.
    pub port: u16,
    pub length_bytes: Option<u32>,
    pub amount: Option<Amount>,
    /// For the connect-back; only 2.0.5 reads it, and only on TCP.
    pub window_bytes: Option<u32>,
    /// Of this stream.
    pub rate_bits_per_second: Option<u64>,
    pub fq_rate_bits_per_second: Option<u64>,
    pub tos: Option<u8>,
    pub congestion: Option<String>,
    pub version: Option<Version>,
    /// `--trip-times`, and when the client began.
    pub trip_start: Option<Stamp>,
    /// The client sends nothing more until it has the server's version.
    pub waits_for_ack: bool,
    pub no_report: bool,
    pub has_permit_key: bool,
    pub frames: Option<Frames>,
    /// `--txstart-time`: the data begins then. With `--trip-times` it is `trip_start` too.
    pub scheduled_start: Option<Stamp>,
    /// `--tcp-write-prefetch`, for a server that sends.
    pub unsent_limit_bytes: Option<u32>,
    /// The server is to delay no acknowledgement.
    pub quick_ack: bool,
}

/// What the first bytes of a TCP stream are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TcpOpening {
    /// Too few to tell: this many are needed in all.
    Needs(usize),
    /// Payload from the first byte.
    Data,
    Bounceback,
    Header {
        header: Header,
        bytes: usize,
        /// Whether a server answers this header with its version.
        acked: bool,
    },
}

/// Whether a word can be flags at all. Payload such as `0123` has flag bits set too.
fn could_be_flags(flags: u32) -> bool {
    flags & 0x00FE_0000 == 0
}

impl TcpOpening {
    /// No opening is longer.
    pub const MAX_BYTES: usize = 255;

    pub fn decode(bytes: &[u8]) -> Self {
        let Some(flags) = word(bytes, 0) else { return Self::Needs(4) };
        if flags == BOUNCEBACK {
            return Self::Bounceback;
        }
        if !could_be_flags(flags) || (flags != 0 && flags & (CONNECT_BACK | EXTENDED) == 0) {
            return Self::Data;
        }
        let length = match (flags & HAS_LENGTH != 0, flags & EXTENDED != 0) {
            (true, _) => (flags as usize & 0x1FE) >> 1,
            (false, true) => EXTENDED_BYTES,
            (false, false) => BASE_BYTES,
        };
        let Some(bytes) = bytes.get(..length) else { return Self::Needs(length) };
        let acked = flags & WANTS_ACK != 0 || flags & (EXTENDED | SAME_SOCKET) == EXTENDED;
        // 2.0.13's -X leaves filler in every field before the version.
        let version_only = || {
            let version = Some(Version::read(bytes, 36).filter(|_| acked)?);
            Some(Header { version, ..Header::default() })
        };
        match Header::decode(bytes, false).or_else(version_only) {
            Some(header) => Self::Header { header, bytes: length, acked },
            None => Self::Data,
        }
    }
}

impl Header {
    /// The shortest datagram that holds the fields of `--trip-times` and `--fq-rate`.
    pub const TIMED_DATAGRAM_BYTES: usize = PREFIX_BYTES + UDP_GAP + TIMED_BYTES;

    /// `None` if the fields make no sense, as when they are payload.
    pub(super) fn decode(bytes: &[u8], udp: bool) -> Option<Self> {
        let flags = word(bytes, 0).filter(|flags| could_be_flags(*flags))?;
        let nonzero = |at| word(bytes, at).filter(|value| *value != 0);
        // 2.2's --sync-transfer-id borrows the connect-back flag, and the count's top 12 bits.
        let count = nonzero(4)?;
        let borrowed = count >> 31 == 1;
        let streams = if borrowed { count & 0xF_FFFF } else { count };
        let mut header = Self {
            streams: Some(u16::try_from(streams).ok()?.into()).filter(|count| *count != 0),
            port: word(bytes, 8)?.try_into().ok()?,
            length_bytes: nonzero(12),
            amount: Amount::decode(word(bytes, 20)?),
            version: Version::read(bytes, 36).filter(|v| flags & EXTENDED != 0 || v.is_goodput()),
            waits_for_ack: flags & WANTS_ACK != 0,
            has_permit_key: flags & (PERMIT_KEY | HAS_LENGTH) == PERMIT_KEY | HAS_LENGTH,
            ..Self::default()
        };
        let goodput = header.version.is_some_and(Version::is_goodput);
        if goodput {
            header.streams = nonzero(28).or(header.streams);
        }
        if flags & (CONNECT_BACK | SAME_SOCKET) == CONNECT_BACK && !borrowed {
            header.mode = if flags & AT_ONCE != 0 { Mode::Dual } else { Mode::Tradeoff };
        }
        if flags & (EXTENDED | WIDE_IDS) == 0 {
            match udp {
                true => header.rate_bits_per_second = nonzero(16).map(u64::from),
                false => header.window_bytes = nonzero(16),
            }
        }
        // A datagram may end anywhere; the fields before that point still hold.
        match (flags & EXTENDED != 0, flags & HAS_LENGTH != 0) {
            (true, true) => header.read_extension(bytes, flags, udp),
            _ if goodput => header.read_extension(bytes, flags, udp),
            (true, false) => header.read_old_extension(bytes),
            (false, _) => None,
        };
        Some(header)
    }

    /// 2.0.13 leaves filler in the TOS, in the rate's high word, and in a rate that it has no use for.
    fn read_old_extension(&mut self, bytes: &[u8]) -> Option<()> {
        let mut rate = u64::from(word(bytes, 48).filter(|_| self.mode.connects_back())?);
        if half_word(bytes, 34)? & OLD_PACKET_RATE != 0 {
            rate = rate.saturating_mul(8 * u64::from(self.length_bytes.unwrap_or(1470)));
        }
        self.rate_bits_per_second = Some(rate).filter(|rate| *rate != 0);
        Some(())
    }

    fn read_extension(&mut self, bytes: &[u8], flags: u32, udp: bool) -> Option<()> {
        let upper = half_word(bytes, 32)?;
        let has = |flag: u16| upper & flag != 0;
        if flags & SAME_SOCKET != 0 && has(FULL_DUPLEX) {
            self.mode = Mode::FullDuplex;
        } else if flags & SAME_SOCKET != 0 && has(REVERSE) {
            self.mode = Mode::Reverse;
        }
        self.no_report = has(NO_REPORT);
        self.quick_ack = has(QUICK_ACK);
        self.tos = Some(half_word(bytes, 46)? as u8).filter(|tos| *tos != 0);
        let rate = joined(word(bytes, 52)? >> 8, word(bytes, 48)?);
        self.rate_bits_per_second = Some(rate).filter(|rate| *rate != 0);
        let gap = if udp { UDP_GAP } else { 0 };
        if has(ISOCHRONOUS | BURSTS) {
            let isochronous = has(ISOCHRONOUS);
            // An upload's header may end before the settings, and a datagram then goes on as filler.
            let frames = Frames::read(bytes, TIMED_BYTES + gap, isochronous)
                .filter(|_| !udp || has(HAS_FRAME_SETTINGS))
                .unwrap_or(Frames { isochronous, ..Frames::default() });
            // On TCP, iperf has no use for the gap and garbles it.
            self.frames = Some(Frames { gap: frames.gap * udp.into(), ..frames });
        }
        if has(PREFETCH) {
            self.unsent_limit_bytes = word(bytes, 56).filter(|bytes| *bytes != 0);
        }
        if has(SCHEDULED) {
            self.scheduled_start = Some(Stamp::read(bytes, 64 + gap)?);
        }
        if has(TRIP_TIMES) {
            self.trip_start = Some(Stamp::read(bytes, 64 + gap)?);
        }
        if has(FQ_RATE) {
            // On the wire it is in bytes a second, as the socket option takes it.
            let rate = joined(word(bytes, 76 + gap)?, word(bytes, 72 + gap)?);
            self.fq_rate_bits_per_second = Some(rate.saturating_mul(8)).filter(|rate| *rate != 0);
        }
        if !udp && half_word(bytes, 34)? & CONGESTION != 0 {
            let name = bytes.get(114..114 + usize::from(half_word(bytes, 112)?))?;
            self.congestion = Some(model::text::printable(std::str::from_utf8(name).ok()?, 32));
        }
        Some(())
    }

    fn is_timed(&self) -> bool {
        self.trip_start.or(self.scheduled_start).is_some()
            || self.fq_rate_bits_per_second.is_some()
            || self.frames.is_some()
    }

    /// In a datagram, only a server that sends is told the frames' settings.
    fn frame_settings(&self, udp: bool) -> Option<Frames> {
        self.frames.filter(|_| !udp || self.mode.answers_on_same_socket())
    }

    /// The shortest datagram that holds this whole header.
    pub fn datagram_bytes(&self) -> usize {
        match self.frame_settings(true) {
            Some(_) => Self::TIMED_DATAGRAM_BYTES + Frames::BYTES,
            None if self.is_timed() => Self::TIMED_DATAGRAM_BYTES,
            None => PREFIX_BYTES + EXTENDED_BYTES,
        }
    }

    /// The header as 2.1.8 opens a TCP stream with it. Every older server reads it too.
    pub fn encode_tcp(&self) -> Vec<u8> {
        let fits = |name: &&String| FRAMED_BYTES + 2 + name.len() <= TcpOpening::MAX_BYTES;
        let congestion = self.congestion.as_ref().filter(fits);
        let length = match congestion {
            Some(name) => FRAMED_BYTES + 2 + name.len(),
            None if self.frames.is_some() => FRAMED_BYTES,
            None if self.is_timed() => TIMED_BYTES,
            None => EXTENDED_BYTES,
        };
        let mut bytes = vec![0; length];
        if let Some(name) = congestion {
            put_half_word(&mut bytes, 34, CONGESTION);
            put_half_word(&mut bytes, FRAMED_BYTES, name.len() as u16);
            put(&mut bytes, FRAMED_BYTES + 2, name.as_bytes());
        }
        // With a connect-back the flag for -X would cancel it; such a header is acked anyway.
        let asks = self.waits_for_ack && !self.mode.connects_back();
        let flags = if asks { WANTS_ACK | SAME_SOCKET } else { 0 };
        self.write(&mut bytes, 0);
        let flags = flags | self.extended_flags(bytes.len());
        put_word(&mut bytes, 0, flags);
        put_word(&mut bytes, 16, self.window_bytes.unwrap_or(0));
        bytes
    }

    /// Writes as much of the header as fits after a datagram's 16-byte prefix.
    pub fn write_to_datagram(&self, datagram: &mut [u8]) {
        let Some(bytes) = datagram.get_mut(PREFIX_BYTES..) else { return };
        let length = self.datagram_bytes() - PREFIX_BYTES;
        bytes.iter_mut().take(length).for_each(|byte| *byte = 0);
        self.write(bytes, UDP_GAP);
        // 2.0.13 answers an extended header with an ack, so a plain test does not claim one.
        let plain = self.mode == Mode::Upload && !self.is_timed() && !self.no_report;
        let extension = UDP_OPTIONS | self.extended_flags(PREFIX_BYTES + length);
        put_word(bytes, 0, WIDE_IDS | if plain { 0 } else { extension });
        if self.frames.is_some() {
            // iperf 2.1.8 asserts that a frame has a size, also in a datagram outside any frame.
            FrameMark { bytes: 1, ..FrameMark::default() }.write(datagram);
        }
    }

    /// Writes the header after a 12-byte prefix, where alone 2.0.5 looks for a connect-back.
    pub fn write_to_narrow_datagram(&self, datagram: &mut [u8]) {
        let Some(bytes) = datagram.get_mut(12..) else { return };
        self.write_base(bytes);
        put_word(bytes, 0, self.mode_flags());
        put_word(bytes, 16, self.rate_bits_per_second.unwrap_or(u64::MAX).min(1 << 30) as u32);
    }

    fn mode_flags(&self) -> u32 {
        match self.mode {
            Mode::Upload => 0,
            Mode::Dual => CONNECT_BACK | AT_ONCE,
            Mode::Tradeoff => CONNECT_BACK,
            Mode::Reverse | Mode::FullDuplex => SAME_SOCKET,
        }
    }

    fn extended_flags(&self, length: usize) -> u32 {
        self.mode_flags() | EXTENDED | HAS_LENGTH | (length as u32) << 1
    }

    fn write_base(&self, bytes: &mut [u8]) {
        let hides_count =
            self.mode.connects_back() && self.version.is_some_and(Version::is_goodput);
        // 2.0.5 connects back this many times for each header, so goodput's own count stands in
        // a word that no release reads.
        put_word(bytes, 4, self.streams.filter(|_| !hides_count).unwrap_or(1));
        if hides_count {
            put_word(bytes, 28, self.streams.unwrap_or(1));
        }
        put_word(bytes, 8, self.port.into());
        put_word(bytes, 12, self.length_bytes.unwrap_or(0));
        put_word(bytes, 20, self.amount.map_or(0, Amount::encode));
    }

    fn write(&self, bytes: &mut [u8], gap: usize) {
        self.write_base(bytes);
        let settings = self.frame_settings(gap > 0);
        settings.iter().for_each(|frames| frames.write(bytes, TIMED_BYTES + gap));
        put_word(bytes, 56, self.unsent_limit_bytes.unwrap_or(0));
        let upper = [
            (self.frames.is_some_and(|frames| frames.isochronous), ISOCHRONOUS),
            (self.frames.is_some_and(|frames| !frames.isochronous), BURSTS),
            (settings.is_some() && gap > 0, HAS_FRAME_SETTINGS),
            (self.scheduled_start.is_some(), SCHEDULED),
            (self.unsent_limit_bytes.is_some(), PREFETCH),
            (self.quick_ack, QUICK_ACK),
            (self.mode == Mode::Reverse, REVERSE),
            (self.mode == Mode::FullDuplex, FULL_DUPLEX),
            (self.no_report, NO_REPORT),
            (self.trip_start.is_some(), TRIP_TIMES),
            (self.fq_rate_bits_per_second.is_some(), FQ_RATE),
        ];
        put_half_word(bytes, 32, upper.iter().filter(|(on, _)| *on).map(|(_, flag)| flag).sum());
        if let Some(version) = self.version {
            version.write(bytes, 36);
        }
        put_half_word(bytes, 46, self.tos.unwrap_or(0).into());
        let rate = self.rate_bits_per_second.unwrap_or(0);
        put_word(bytes, 48, rate as u32);
        put_word(bytes, 52, ((rate >> 32) as u32) << 8);
        if self.is_timed() {
            self.scheduled_start.or(self.trip_start).unwrap_or_default().write(bytes, 64 + gap);
            let fq_rate = self.fq_rate_bits_per_second.unwrap_or(0).div_ceil(8);
            put_word(bytes, 72 + gap, fq_rate as u32);
            put_word(bytes, 76 + gap, (fq_rate >> 32) as u32);
        }
    }
}
