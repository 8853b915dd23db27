//! Turns a command line into a plan and what else iperf's flags can ask for. No I/O.

use super::{
    lines::Units,
    printer::Style,
    rules,
    table::Key,
    values::{self, Endpoint, Rate},
};
use crate::compat::{
    flags::{Parsed, ParsedFlag, UsageError},
    values::{dscp, leading_number, seconds},
};
use model::{
    Directions, IpVersion, Payload, Plan, Request, Role, Scheme, Target, Transport, bluetooth,
};
use protocols::iperf2::{Bounceback, Extras, Instruments, Spread, default_datagram_bytes};
use std::{ffi::OsString, net::IpAddr, ops::RangeInclusive, path::PathBuf, time::Duration};
use wire::iperf2::{BlockWriter, Bounce, Header, Mode};

const DEFAULT_UDP_RATE: u64 = 1 << 20;
/// Of a client, of a range of ports, and of one test at a server.
pub const MAX_STREAMS: u32 = 1024;
const MIN_INTERVAL: Duration = Duration::from_millis(1);

pub enum Command {
    Help,
    Version,
    Client(Box<Client>),
    Server(Box<Server>),
}

pub struct Client {
    pub request: Request,
    pub extras: Extras,
    /// `--connect-only`, and how many times.
    pub connects: Option<u64>,
    pub load: Option<(Request, Extras)>,
    pub style: Style,
    pub output: Option<PathBuf>,
}

pub struct Server {
    /// The transport, the interval, the socket options and the rate of reading.
    pub plan: Plan,
    pub ports: RangeInclusive<u16>,
    /// A UDP server takes TCP too.
    pub takes_load: bool,
    pub group: Option<IpAddr>,
    pub source: Option<IpAddr>,
    pub lifetime: Option<Duration>,
    pub streams_to_serve: Option<u32>,
    pub one_at_a_time: bool,
    pub daemon: bool,
    pub style: Style,
    pub output: Option<PathBuf>,
}

/// `warnings` are to be printed also if the line is refused.
pub fn parse(args: &[OsString], warnings: &mut Vec<String>) -> Result<Command, UsageError> {
    let parsed = rules::split(args, warnings)?;
    let mut flags = Flags { enhanced: rules::implies_enhanced(&parsed), parsed };
    if flags.has(Key::Help) {
        return Ok(Command::Help);
    } else if flags.has(Key::Version) {
        return Ok(Command::Version);
    }
    let command = rules::apply(&mut flags.parsed).and_then(|role| match role {
        Role::Client => flags.client().map(Box::new).map(Command::Client),
        Role::Server => flags.server().map(Box::new).map(Command::Server),
    });
    warnings.append(&mut flags.parsed.warnings);
    command
}

pub(super) struct Flags {
    parsed: Parsed<Key>,
    enhanced: bool,
}

pub(super) type Read<T> = Result<Option<T>, UsageError>;

impl Flags {
    pub fn has(&self, key: Key) -> bool {
        self.parsed.has(key)
    }

    pub fn get<T>(
        &self,
        key: Key,
        read: impl Fn(&ParsedFlag<Key>) -> Result<T, UsageError>,
    ) -> Read<T> {
        self.parsed.last(key).map(read).transpose()
    }

    /// For a value that iperf goes on without.
    fn or_warn<T>(&mut self, read: Read<T>) -> Option<T> {
        read.unwrap_or_else(|error| {
            self.warn(format!("{error}; it is ignored"));
            None
        })
    }

    fn warn(&mut self, warning: String) {
        self.parsed.warnings.push(warning);
    }

    pub fn size(&self, key: Key, range: RangeInclusive<u32>) -> Read<u32> {
        let expected = format!("a size from {} to {} bytes", range.start(), range.end());
        let read = |text: &str| values::amount(text)?.try_into().ok().filter(|n| range.contains(n));
        self.get(key, |given| given.read(&expected, read))
    }

    pub fn time(&self, key: Key) -> Read<Duration> {
        self.get(key, |given| given.read("a number of seconds", seconds))
    }

    /// A time where 0, or anything less, is none.
    fn time_or_none(&self, key: Key) -> Read<Option<Duration>> {
        let read = |text: &str| match text.strip_prefix('-') {
            Some(rest) => leading_number(rest).map(|_| None),
            None => seconds(text).map(|time| Some(time).filter(|time| !time.is_zero())),
        };
        self.get(key, |given| given.read("a number of seconds", read))
    }

    pub fn name(&self, key: Key) -> Read<String> {
        let name = |text: &str| {
            let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic());
            is_name.then(|| text.to_owned())
        };
        self.get(key, |given| given.read("a name", name))
    }

    fn endpoint(&self, key: Key) -> Read<Endpoint> {
        self.get(key, |given| given.read("an address", values::endpoint))
    }

    fn scheme(&self) -> Scheme {
        if self.has(Key::Bluetooth) { Scheme::Rfcomm } else { Scheme::Iperf2 }
    }

    /// The ports or the channel of `-p`, or else the port that came with an address.
    fn server_ports(&self, with_address: Option<u16>) -> Result<RangeInclusive<u16>, UsageError> {
        let few = |text: &str| values::ports(text).filter(|all| all.len() <= MAX_STREAMS as usize);
        let ports = self.get(Key::Port, |given| match self.has(Key::Bluetooth) {
            true => given.number(bluetooth::CHANNELS).map(|channel| channel..=channel),
            false => given.read(format_args!("a port, or a range of up to {MAX_STREAMS}"), few),
        })?;
        let port = with_address.unwrap_or(self.scheme().default_port());
        Ok(ports.unwrap_or(port..=port))
    }

    fn length(&mut self) -> Read<u32> {
        let (udp, trip_times) = (self.has(Key::Udp), self.has(Key::TripTimes));
        let (min, max) = match udp {
            true if trip_times => {
                (Header::TIMED_DATAGRAM_BYTES as u32, *Plan::DATAGRAM_BYTES.end())
            }
            true => Plan::DATAGRAM_BYTES.into_inner(),
            false if self.has(Key::Bounceback) => (Bounce::MIN as u32, Plan::MAX_BLOCK_BYTES),
            false if trip_times => (BlockWriter::MIN_BLOCK as u32, u32::MAX),
            false => (1, u32::MAX),
        };
        let key = if self.has(Key::BounceBytes) { Key::BounceBytes } else { Key::Length };
        // A server reads every datagram whole.
        let range = if self.has(Key::Server) { 1..=u32::MAX } else { min..=max };
        let bytes = self.size(key, range)?;
        if bytes > Some(Plan::MAX_BLOCK_BYTES) {
            self.warn("-l is lowered to 1M, the most that is written or read at once".into());
        }
        Ok(bytes.map(|bytes| bytes.min(Plan::MAX_BLOCK_BYTES)))
    }

    fn interval(&mut self) -> Read<Duration> {
        // `-i f` asks for a line for each burst, which a receiver prints anyway.
        self.parsed
            .ignore(|given| given.key == Key::Interval && matches!(given.text(), Ok("f" | "F")));
        let interval = self.time_or_none(Key::Interval)?.flatten();
        let min = if self.has(Key::Bluetooth) { Plan::MIN_INTERVAL } else { MIN_INTERVAL };
        if interval.is_some_and(|time| time < min) {
            self.warn(format!("interval too small, increasing to {} ms", min.as_millis()));
        }
        let bursts_each_second = self.has(Key::Bounceback) && !self.has(Key::BouncePeriod);
        let usual =
            (bursts_each_second && !self.has(Key::Interval)).then_some(Duration::from_secs(1));
        Ok(interval.map(|time| time.max(min)).or(usual))
    }

    /// What both roles have in common.
    fn plan(&mut self) -> Result<Plan, UsageError> {
        let bind = self.endpoint(Key::Bind)?;
        let tos = self.get(Key::Tos, |given| given.read("a TOS byte or name", values::tos));
        let dscp =
            self.get(Key::Dscp, |given| given.read("a DSCP from 0 to 63, or a name", dscp))?;
        let mss = self.size(Key::Mss, 88..=32_767);
        let window_bytes = self.size(Key::Window, 0..=Plan::MAX_WINDOW_BYTES)?.filter(|n| *n != 0);
        if let Some(bytes @ ..2048) = window_bytes {
            self.warn(format!("a window of {bytes} bytes is too small for a good rate"));
        }
        Ok(Plan {
            transport: match (self.has(Key::Udp), self.has(Key::Bluetooth)) {
                (true, _) => Transport::Udp,
                (_, true) => Transport::Rfcomm,
                _ => Transport::Tcp,
            },
            length_bytes: self.length()?,
            window_bytes,
            mss_bytes: self.or_warn(mss),
            no_delay: self.has(Key::NoDelay) || self.has(Key::Bounceback),
            congestion: self.name(Key::Congestion)?,
            tos: self.or_warn(tos).or(dscp).filter(|tos| *tos != 0),
            ip_version: [(Key::Ipv4, IpVersion::Ipv4), (Key::Ipv6, IpVersion::Ipv6)]
                .into_iter()
                .find_map(|(key, version)| self.has(key).then_some(version)),
            interval: self.interval()?,
            omit: self.time(Key::Omit)?.unwrap_or_default(),
            local_port: bind.as_ref().and_then(|bind| bind.port),
            device: bind.as_ref().and_then(|bind| bind.device.clone()),
            bind: bind.map(|bind| bind.host),
            ..Plan::default()
        })
    }

    fn style(&mut self) -> Result<Style, UsageError> {
        use Key::*;
        let letter = |text: &str| Units::from_letter(text.chars().next()?);
        let units = self.get(Format, |given| given.read("one of bkmgaBKMGA", letter));
        let csv = self
            .get(Csv, |given| given.read("C", |text| text.starts_with(['c', 'C']).then_some(())));
        let excluded = self.parsed.flags.iter().filter(|given| given.key == Exclude);
        let excluded: String = excluded.filter_map(|given| given.text().ok()).collect();
        let excluded = excluded.to_ascii_uppercase();
        if excluded.contains(|letter| !"CDMSV".contains(letter)) {
            self.warn("-x: letters other than C, D, M, S and V are ignored".into());
        }
        let any = |keys: &[Key]| keys.iter().any(|key| self.has(*key));
        let receives = any(&[Reverse, FullDuplex]);
        let enhanced = self.enhanced
            || any(&[BurstSize, BurstPeriod, WriteTimes])
            || (any(&[TripTimes]) && (receives || any(&[Dual, Tradeoff])));
        let times_writes = any(&[Histograms]) && !receives && !any(&[Udp, Server, Bounceback]);
        Ok(Style {
            enhanced,
            write_times: times_writes || self.has(WriteTimes),
            units: self.or_warn(units).unwrap_or_default(),
            csv: self.or_warn(csv).is_some(),
            histograms: self.histograms()?,
            print_mss: self.has(PrintMss),
            sum_only: self.has(SumOnly),
            connect_times: self.has(ConnectOnly),
            hide_ips: self.has(HideIps),
            utc: self.has(Utc),
            excluded,
        })
    }

    fn client(&mut self) -> Result<Client, UsageError> {
        let mut plan = self.plan()?;
        let server = match plan.is_rfcomm() {
            true => self.get(Key::Client, |given| {
                given.read("a Bluetooth address, a part of one, or 0", values::device)
            })?,
            false => self.endpoint(Key::Client)?,
        };
        let server = server.unwrap_or_default();
        let ports = self.server_ports(server.port)?;
        let target = Target::new(self.scheme(), server.host, *ports.start());
        plan.device = server.device.or(plan.device);
        let streams = self.get(Key::Parallel, |given| given.number(0..=MAX_STREAMS))?;
        plan.streams = streams.unwrap_or(1).max(ports.len() as u32);
        if ports.len() > 1 && streams != Some(ports.len() as u32) {
            let (first, count) = (ports.start(), plan.streams);
            self.warn(format!("port-range and -P mismatch (using {count} ports from {first})"));
        }
        if plan.is_rfcomm() && plan.streams > 1 {
            let reason = "-P cannot be used with Bluetooth: a channel carries one stream";
            return Err(UsageError(reason.into()));
        }
        let (mode, direction) = [
            (Key::Dual, Mode::Dual, Directions::Duplex),
            (Key::Tradeoff, Mode::Tradeoff, Directions::Both),
            (Key::Reverse, Mode::Reverse, Directions::Down),
            (Key::FullDuplex, Mode::FullDuplex, Directions::Duplex),
        ]
        .into_iter()
        .find_map(|(key, mode, direction)| self.has(key).then_some((mode, direction)))
        .unwrap_or_default();
        plan.direction = direction;
        if target.is_multicast() && (!plan.is_udp() || mode != Mode::Upload) {
            return Err(UsageError("-c with a multicast group needs -u, and goes one way".into()));
        }
        if plan.is_udp() && !plan.omit.is_zero() && mode != Mode::Reverse && !target.is_multicast()
        {
            let reason =
                "--omit cannot be used when sending UDP: the server reports on the whole test";
            return Err(UsageError(reason.into()));
        }
        let style = self.style()?;
        let usual_length = match plan.is_udp() {
            true => Some(default_datagram_bytes(self.has(Key::Ipv6) || target.host.contains(':'))),
            false if self.has(Key::Bounceback) => Some(Bounceback::DEFAULT_BYTES),
            // The columns of -e count writes of iperf's size.
            false => style.enhanced.then_some(plan.block_bytes()),
        };
        plan.length_bytes = plan.length_bytes.or(usual_length);
        let extras = self.extras(&plan, &style, mode, ports.len() > 1)?;
        self.read_rate_and_length(&mut plan, &extras)?;
        plan.input = self.get(Key::File, ParsedFlag::path)?;
        if self.has(Key::Stdin) {
            plan.input = Some("/dev/stdin".into());
        }
        if self.has(Key::Compatible) {
            plan.payload = Payload::Digits;
        }
        let ttl = self.get(Key::Ttl, |given| given.number(0..=u8::MAX))?;
        plan.ttl = ttl.filter(|_| target.is_multicast());
        let ttl = ttl.filter(|ttl| *ttl > 0 && !target.is_multicast());
        let request = Request::new(target, plan);
        Ok(Client {
            connects: self.connect_only(&request.plan)?,
            load: self.working_load(&request)?,
            output: self.get(Key::Output, ParsedFlag::path)?,
            extras: Extras { ttl, ..extras },
            request,
            style,
        })
    }

    fn extras(
        &self,
        plan: &Plan,
        style: &Style,
        mode: Mode,
        port_range: bool,
    ) -> Result<Extras, UsageError> {
        let listen_port = self.get(Key::ListenPort, |given| given.number(0..=u16::MAX))?;
        let quick_ack = self.has(Key::QuickAck);
        Ok(Extras {
            mode: Some(mode),
            listen_port: listen_port.filter(|port| *port != 0),
            headerless: self.has(Key::Compatible),
            ask_version: self.has(Key::PeerDetect),
            no_report: self.has(Key::NoReport),
            trip_times: self.has(Key::TripTimes),
            bounceback: self.bounceback()?,
            frames: self.frames(plan, mode)?,
            start: self.start()?,
            retries: self.retries()?,
            spread: Spread {
                port: port_range || self.has(Key::NextPort),
                address: self.has(Key::NextAddress),
                source_address: self.has(Key::NextSource),
            },
            ttl: None,
            unsent_limit_bytes: self.size(Key::Prefetch, 0..=i32::MAX as u32)?.filter(|n| *n != 0),
            instruments: Instruments {
                detailed: style.enhanced || (quick_ack && mode != Mode::Upload),
                histograms: (style.histograms.or(self.has(Key::Bounceback).then(Default::default)))
                    .map(|it| it.bins),
                write_times: style.write_times,
                quick_ack,
                read_bits_per_second: None,
            },
        })
    }

    /// iperf's rate and amount are for each stream, a plan's for all together.
    fn read_rate_and_length(&mut self, plan: &mut Plan, extras: &Extras) -> Result<(), UsageError> {
        let streams = u64::from(plan.streams);
        let datagram_bits = plan.is_udp().then_some(u64::from(plan.block_bytes()) * 8);
        let total_rate = |text: &str| match values::rate(text)? {
            Rate::Bits(bits) => bits.checked_mul(streams),
            Rate::Datagrams(count) => count.checked_mul(datagram_bits? * streams),
        };
        let expected = "a rate such as 10M, or with -u 100pps";
        let rate = self.get(Key::Rate, |given| given.read(expected, total_rate))?;
        // Outside a frame, the gap is in seconds.
        let by_gap =
            self.time(Key::Gap)?.zip(datagram_bits).map(|(gap, bits)| match gap.is_zero() {
                true => 0,
                false => ((bits as f64 / gap.as_secs_f64()) as u64).max(1).saturating_mul(streams),
            });
        let of_frames = extras.frames.and_then(|frames| frames.bits_per_second());
        let of_frames = of_frames.map(|rate| rate.saturating_mul(streams));
        let default = plan.is_udp().then_some(DEFAULT_UDP_RATE * streams);
        plan.rate_bits_per_second =
            of_frames.or(rate).or(by_gap).or(default).filter(|rate| *rate != 0);
        let fq_rate =
            self.get(Key::FqRate, |given| given.read("a rate such as 10m", values::bits))?;
        plan.fq_rate_bits_per_second = fq_rate.filter(|rate| *rate != 0);
        let total = |text: &str| values::amount(text)?.checked_mul(streams).filter(|n| *n != 0);
        plan.bytes = self.get(Key::Bytes, |given| given.read("a size such as 10M", total))?;
        let time = self.time_or_none(Key::Time)?;
        if time == Some(None) {
            self.warn("the client sends until it is interrupted".into());
        }
        plan.time = time.unwrap_or(Some(Plan::DEFAULT_TIME)).filter(|_| plan.bytes.is_none());
        Ok(())
    }

    fn server(&mut self) -> Result<Server, UsageError> {
        let mut plan = self.plan()?;
        let group =
            plan.bind.as_ref().and_then(|host| host.parse().ok()).filter(IpAddr::is_multicast);
        if group.is_some() && !plan.is_udp() {
            return Err(UsageError("-B with a multicast group needs -u".into()));
        }
        self.parsed.warn("it needs -B with a multicast group", |it| {
            it.key == Key::Source && group.is_none()
        });
        // Reading datagrams slowly would only lose them, and iperf does not either.
        self.parsed.ignore(|given| given.key == Key::Rate && !plan.is_tcp());
        let rate = self.get(Key::Rate, |given| given.read("a rate such as 10M", values::amount))?;
        plan.rate_bits_per_second = rate.filter(|rate| *rate != 0);
        let ports = self.server_ports(plan.local_port)?;
        if group.is_some() && ports.len() > 1 {
            return Err(UsageError("-B with a multicast group takes one port".into()));
        }
        let streams = self.get(Key::Parallel, |given| given.number(0..=u32::MAX))?;
        Ok(Server {
            ports,
            takes_load: plan.is_udp() && self.has(Key::WorkingLoad),
            plan,
            group,
            source: self.get(Key::Source, |given| given.read("an address", |t| t.parse().ok()))?,
            lifetime: self.time_or_none(Key::Time)?.flatten(),
            streams_to_serve: streams.filter(|count| *count != 0),
            one_at_a_time: self.has(Key::SingleClient),
            daemon: self.has(Key::Daemon),
            style: self.style()?,
            output: self.get(Key::Output, ParsedFlag::path)?,
        })
    }
}
