//! Turns a command line into a plan and what else iperf's flags can ask for. No I/O.

use super::{
    lines::Units,
    printer::Style,
    table::{Key, TABLE},
    values::{self, Endpoint, Rate},
};
use crate::compat::{
    flags::{Parsed, ParsedFlag, UsageError},
    values::{leading_number, seconds},
};
use model::{
    Directions, IpVersion, Payload, Plan, Request, Role, Scheme, Target, Transport, bluetooth,
};
use protocols::iperf2::{Bounceback, Extras};
use std::{ffi::OsString, net::IpAddr, ops::RangeInclusive, path::PathBuf, time::Duration};
use wire::iperf2::{BlockWriter, Bounce, Header, Mode};

const DEFAULT_UDP_RATE: u64 = 1 << 20;

/// The variables that preset a flag, and whether the flag takes the variable's value.
const VARIABLES: [(&str, &str, bool); 34] = [
    ("IPERF_IPV6_DOMAIN", "-V", false),
    ("IPERF_SINGLECLIENT", "-1", false),
    ("IPERF_BANDWIDTH", "-b", true),
    ("IPERF_CLIENT", "-c", true),
    ("IPERF_DUALTEST", "-d", false),
    ("IPERF_ENHANCEDREPORTS", "-e", false),
    ("IPERF_FORMAT", "-f", true),
    ("IPERF_INTERVAL", "-i", true),
    ("IPERF_LEN", "-l", true),
    ("IPERF_PRINT_MSS", "-m", false),
    ("IPERF_NUM", "-n", true),
    ("IPERF_PORT", "-p", true),
    ("IPERF_TRADEOFF", "-r", false),
    ("IPERF_SERVER", "-s", false),
    ("IPERF_TIME", "-t", true),
    ("IPERF_UDP", "-u", false),
    ("TCP_WINDOW_SIZE", "-w", true),
    ("IPERF_REPORTEXCLUDE", "-x", true),
    ("IPERF_REPORTSTYLE", "-y", true),
    ("IPERF_BIND", "-B", true),
    ("IPERF_COMPAT", "-C", false),
    ("IPERF_DAEMON", "-D", false),
    ("IPERF_FILE_INPUT", "-F", true),
    ("IPERF_STDIN_INPUT", "-I", false),
    ("IPERF_MSS", "-M", true),
    ("IPERF_NODELAY", "-N", false),
    ("IPERF_LISTENPORT", "-L", true),
    ("IPERF_PARALLEL", "-P", true),
    ("IPERF_TOS", "-S", true),
    ("IPERF_TTL", "-T", true),
    ("IPERF_SINGLE_UDP", "-U", false),
    ("IPERF_SUGGEST_WIN_SIZE", "-W", false),
    ("IPERF_PEER_DETECT", "-X", false),
    ("IPERF_CONGESTION_CONTROL", "-Z", true),
];

/// Flags that cannot be used with any of the flags after them.
const CONFLICTS: &[(Key, &[Key])] = {
    use Key::*;
    &[
        (Server, &[Client]),
        (Time, &[Bytes]),
        (Ipv4, &[Ipv6]),
        (File, &[Stdin]),
        (Bluetooth, &[Udp, Window, Bind, Ipv4, Ipv6, Mss, NoDelay, Tos, Congestion, PrintMss]),
        (Bluetooth, &[Enhanced, SumOnly, Source, ListenPort, Ttl, FqRate, Compatible]),
        (Bluetooth, &[PeerDetect, TripTimes, Bounceback]),
        (Udp, &[File, Stdin]),
        (Udp, &[Mss, NoDelay, Congestion, PrintMss, PeerDetect, Bounceback]),
        (Dual, &[Tradeoff, Reverse, FullDuplex]),
        (Tradeoff, &[Reverse, FullDuplex]),
        (Reverse, &[FullDuplex, File, Stdin]),
        (Compatible, &[Dual, Tradeoff, Reverse, FullDuplex, PeerDetect, TripTimes, NoReport]),
        (TripTimes, &[Dual, Tradeoff, File, Stdin]),
        (Bounceback, &[Dual, Tradeoff, Reverse, FullDuplex, Compatible, PeerDetect]),
        (Bounceback, &[File, Stdin, Rate]),
    ]
};

/// Flags that mean nothing without one of the flags after them.
const NEEDS: &[(Key, &[Key], &str)] = {
    use Key::*;
    &[
        (NoReport, &[Udp], "-u"),
        (ListenPort, &[Dual, Tradeoff, Reverse, FullDuplex], "-d or -r"),
        (BounceHold, &[Bounceback], "--bounceback"),
        (BouncePeriod, &[Bounceback], "--bounceback"),
        (BounceNoQuickAck, &[Bounceback], "--bounceback"),
    ]
};

pub enum Command {
    Help,
    Version,
    Client(Box<Client>),
    Server(Box<Server>),
}

pub struct Client {
    pub request: Request,
    pub extras: Extras,
    pub style: Style,
    pub output: Option<PathBuf>,
}

pub struct Server {
    /// The transport, the interval and the socket options.
    pub plan: Plan,
    pub port: u16,
    pub group: Option<IpAddr>,
    pub source: Option<IpAddr>,
    pub lifetime: Option<Duration>,
    pub streams_to_serve: Option<u32>,
    pub one_at_a_time: bool,
    pub daemon: bool,
    pub style: Style,
    pub output: Option<PathBuf>,
}

/// The flags that the environment presets, to stand before those typed.
pub fn presets(variable: impl Fn(&str) -> Option<OsString>) -> Vec<OsString> {
    let preset = |(name, flag, takes_value): (&str, &str, bool)| {
        let value = variable(name)?;
        Some([flag.into()].into_iter().chain(takes_value.then_some(value)))
    };
    VARIABLES.into_iter().filter_map(preset).flatten().collect()
}

pub fn parse(args: &[OsString]) -> Result<Command, UsageError> {
    let flags = Flags(TABLE.parse(args)?);
    let role = match [Key::Help, Key::Version, Key::Client, Key::Server].map(|k| flags.has(k)) {
        [true, ..] => return Ok(Command::Help),
        [_, true, ..] => return Ok(Command::Version),
        [.., true, _] => Role::Client,
        [.., true] => Role::Server,
        _ => return Err(UsageError("give -s to run a server, or -c HOST to run a client".into())),
    };
    flags.0.check_no_operands()?;
    flags.check_combinations()?;
    flags.0.check_role(role)?;
    match role {
        Role::Client => flags.client().map(Box::new).map(Command::Client),
        Role::Server => flags.server().map(Box::new).map(Command::Server),
    }
}

struct Flags(Parsed<Key>);

type Read<T> = Result<Option<T>, UsageError>;

impl Flags {
    fn has(&self, key: Key) -> bool {
        self.0.has(key)
    }

    fn get<T>(
        &self,
        key: Key,
        read: impl Fn(&ParsedFlag<Key>) -> Result<T, UsageError>,
    ) -> Read<T> {
        self.0.last(key).map(read).transpose()
    }

    fn size(&self, key: Key, range: RangeInclusive<u32>) -> Read<u32> {
        let expected = format!("a size from {} to {} bytes", range.start(), range.end());
        let read = |text: &str| values::amount(text)?.try_into().ok().filter(|n| range.contains(n));
        self.get(key, |given| given.read(&expected, read))
    }

    fn time(&self, key: Key) -> Read<Duration> {
        self.get(key, |given| given.read("a number of seconds", seconds))
    }

    fn endpoint(&self, key: Key) -> Read<Endpoint> {
        self.get(key, |given| given.read("an address", values::endpoint))
    }

    fn port(&self, key: Key) -> Read<u16> {
        self.get(key, |given| given.number(1..=u16::MAX))
    }

    fn scheme(&self) -> Scheme {
        if self.has(Key::Bluetooth) { Scheme::Rfcomm } else { Scheme::Iperf2 }
    }

    /// The port or channel of `-p`, or else the one that came with an address.
    fn server_port(&self, with_address: Option<u16>) -> Result<u16, UsageError> {
        let range = if self.has(Key::Bluetooth) { bluetooth::CHANNELS } else { 1..=u16::MAX };
        let port = self.get(Key::Port, |given| given.number(range.clone()))?;
        Ok(port.or(with_address).unwrap_or(self.scheme().default_port()))
    }

    fn check_combinations(&self) -> Result<(), UsageError> {
        for (key, others) in CONFLICTS {
            let other = others.iter().find_map(|other| self.0.last(*other));
            if let (Some(one), Some(other)) = (self.0.last(*key), other) {
                return Err(UsageError(format!("{} cannot be used with {}", one.name, other.name)));
            }
        }
        for (key, needed, name) in NEEDS {
            if let Some(given) = self.0.last(*key).filter(|_| !needed.iter().any(|k| self.has(*k)))
            {
                return Err(UsageError(format!("{} needs {name}", given.name)));
            }
        }
        Ok(())
    }

    /// What both roles have in common.
    fn plan(&self) -> Result<Plan, UsageError> {
        let (udp, trip_times) = (self.has(Key::Udp), self.has(Key::TripTimes));
        let lengths = match udp {
            true if trip_times => Header::TIMED_DATAGRAM_BYTES as u32..=*Plan::DATAGRAM_BYTES.end(),
            true => Plan::DATAGRAM_BYTES,
            false if self.has(Key::Bounceback) => Bounce::MIN as u32..=Plan::MAX_BLOCK_BYTES,
            false if trip_times => BlockWriter::MIN_BLOCK as u32..=Plan::MAX_BLOCK_BYTES,
            false => 1..=Plan::MAX_BLOCK_BYTES,
        };
        let interval =
            |text: &str| seconds(text).filter(|time| time.is_zero() || *time >= Plan::MIN_INTERVAL);
        let interval =
            self.get(Key::Interval, |given| given.read("0.1 seconds or more", interval))?;
        let name = |text: &str| {
            let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic());
            is_name.then(|| text.to_owned())
        };
        let bind = self.endpoint(Key::Bind)?;
        Ok(Plan {
            transport: match (udp, self.has(Key::Bluetooth)) {
                (true, _) => Transport::Udp,
                (_, true) => Transport::Rfcomm,
                _ => Transport::Tcp,
            },
            length_bytes: self.size(Key::Length, lengths)?,
            window_bytes: self.size(Key::Window, 0..=Plan::MAX_WINDOW_BYTES)?.filter(|n| *n != 0),
            mss_bytes: self.size(Key::Mss, 88..=32_767)?,
            no_delay: self.has(Key::NoDelay),
            congestion: self.get(Key::Congestion, |given| given.read("a name", name))?,
            tos: self.get(Key::Tos, |given| given.read("a TOS byte or name", values::tos))?,
            ip_version: [(Key::Ipv4, IpVersion::Ipv4), (Key::Ipv6, IpVersion::Ipv6)]
                .into_iter()
                .find_map(|(key, version)| self.has(key).then_some(version)),
            interval: interval.filter(|time| !time.is_zero()),
            local_port: bind.as_ref().and_then(|bind| bind.port),
            device: bind.as_ref().and_then(|bind| bind.device.clone()),
            bind: bind.map(|bind| bind.host),
            ..Plan::default()
        })
    }

    fn style(&self) -> Result<Style, UsageError> {
        let letter = |text: &str| Units::from_letter(text.chars().next()?);
        let letters = |text: &str| {
            Some(text.to_ascii_uppercase()).filter(|text| text.chars().all(|c| "CDMSV".contains(c)))
        };
        let mut excluded = String::new();
        for given in self.0.flags.iter().filter(|given| given.key == Key::Exclude) {
            excluded += &given.read("letters from CDMSV", letters)?;
        }
        let csv = |text: &str| text.eq_ignore_ascii_case("c").then_some(());
        Ok(Style {
            units: (self.get(Key::Format, |given| given.read("one of bkmgaBKMGA", letter))?)
                .unwrap_or_default(),
            csv: self.get(Key::Style, |given| given.read("C", csv))?.is_some(),
            enhanced: self.has(Key::Enhanced),
            print_mss: self.has(Key::PrintMss),
            sum_only: self.has(Key::SumOnly),
            excluded,
        })
    }

    fn client(&self) -> Result<Client, UsageError> {
        let mut plan = self.plan()?;
        let server = match plan.is_rfcomm() {
            true => self.get(Key::Client, |given| {
                given.read("a Bluetooth address, a part of one, or 0", values::device)
            })?,
            false => self.endpoint(Key::Client)?,
        };
        let server = server.unwrap_or_default();
        let target = Target::new(self.scheme(), server.host, self.server_port(server.port)?);
        plan.device = server.device.or(plan.device);
        let streams = self.get(Key::Parallel, |given| given.number(1..=Plan::MAX_STREAMS))?;
        plan.streams = streams.unwrap_or(1);
        if plan.is_rfcomm() && plan.streams > 1 {
            return Err(UsageError(
                "-P cannot be used with -z: a channel carries one stream".into(),
            ));
        }
        if plan.is_udp() && plan.length_bytes.is_none() {
            let ipv6 = self.has(Key::Ipv6) || target.host.contains(':');
            plan.length_bytes = Some(protocols::iperf2::default_datagram_bytes(ipv6));
        }
        self.read_rate_and_length(&mut plan)?;
        plan.ttl = self.get(Key::Ttl, |given| given.number(0..=u8::MAX))?;
        plan.input = self.get(Key::File, ParsedFlag::path)?;
        if self.has(Key::Stdin) {
            plan.input = Some("/dev/stdin".into());
        }
        if self.has(Key::Compatible) {
            plan.payload = Payload::Digits;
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
        match target.is_multicast() {
            true if !plan.is_udp() || mode != Mode::Upload => {
                return Err(UsageError(
                    "-c with a multicast group needs -u, and goes one way".into(),
                ));
            }
            false if plan.ttl.is_some() => {
                return Err(UsageError("-T needs a multicast group after -c".into()));
            }
            _ => {}
        }
        let style = self.style()?;
        // The columns of -e count writes of iperf's size.
        if style.enhanced && !self.has(Key::Bounceback) {
            plan.length_bytes = Some(plan.block_bytes());
        }
        let extras = Extras {
            mode: Some(mode),
            listen_port: self.port(Key::ListenPort)?,
            headerless: self.has(Key::Compatible),
            ask_version: self.has(Key::PeerDetect),
            no_report: self.has(Key::NoReport),
            trip_times: self.has(Key::TripTimes),
            bounceback: self.bounceback()?,
            detailed: style.enhanced,
        };
        let output = self.get(Key::Output, ParsedFlag::path)?;
        Ok(Client { request: Request::new(target, plan), extras, style, output })
    }

    /// iperf's rate and amount are for each stream, a plan's for all together.
    fn read_rate_and_length(&self, plan: &mut Plan) -> Result<(), UsageError> {
        let streams = u64::from(plan.streams);
        let datagram_bits = plan.is_udp().then_some(u64::from(plan.block_bytes()) * 8);
        let total_rate = |text: &str| match values::rate(text)? {
            Rate::Bits(bits) => bits.checked_mul(streams),
            Rate::Datagrams(count) => count.checked_mul(datagram_bits? * streams),
        };
        let expected = "a rate such as 10M, or with -u 100pps";
        let rate = self.get(Key::Rate, |given| given.read(expected, total_rate))?;
        let default = plan.is_udp().then_some(DEFAULT_UDP_RATE * streams);
        plan.rate_bits_per_second = rate.or(default).filter(|rate| *rate != 0);
        let fq_rate =
            self.get(Key::FqRate, |given| given.read("a rate such as 10M", values::amount))?;
        plan.fq_rate_bits_per_second = fq_rate.filter(|rate| *rate != 0);
        let total = |text: &str| values::amount(text)?.checked_mul(streams).filter(|n| *n != 0);
        plan.bytes = self.get(Key::Bytes, |given| given.read("a size such as 10M", total))?;
        let time = self.time(Key::Time)?.unwrap_or(Plan::DEFAULT_TIME);
        plan.time = Some(time).filter(|time| !time.is_zero() && plan.bytes.is_none());
        Ok(())
    }

    fn bounceback(&self) -> Read<Bounceback> {
        let milliseconds = |text: &str| match leading_number(text)? {
            (number @ 0.0..=10_000.0, "") => Some(Duration::from_secs_f64(number / 1e3)),
            _ => None,
        };
        let hold = self.get(Key::BounceHold, |given| given.read("0 to 10000 ms", milliseconds))?;
        let period = self.time(Key::BouncePeriod)?.unwrap_or(Duration::from_secs(1));
        self.get(Key::Bounceback, |given| {
            Ok(Bounceback {
                burst: if given.value.is_some() { given.number(1..=1_000_000)? } else { 10 },
                period,
                hold: hold.unwrap_or_default(),
                quick_ack: !self.has(Key::BounceNoQuickAck),
            })
        })
    }

    fn server(&self) -> Result<Server, UsageError> {
        let plan = self.plan()?;
        let group =
            plan.bind.as_ref().and_then(|host| host.parse().ok()).filter(IpAddr::is_multicast);
        let source = self.get(Key::Source, |given| given.read("an address", |t| t.parse().ok()))?;
        if group.is_some() && !plan.is_udp() {
            return Err(UsageError("-B with a multicast group needs -u".into()));
        }
        if group.is_none() && source.is_some() {
            return Err(UsageError("-H needs -B with a multicast group".into()));
        }
        let streams = self.get(Key::Parallel, |given| given.number(0..=u32::MAX))?;
        Ok(Server {
            port: self.server_port(plan.local_port)?,
            plan,
            group,
            source,
            lifetime: self.time(Key::Time)?.filter(|time| !time.is_zero()),
            streams_to_serve: streams.filter(|count| *count != 0),
            one_at_a_time: self.has(Key::SingleClient),
            daemon: self.has(Key::Daemon),
            style: self.style()?,
            output: self.get(Key::Output, ParsedFlag::path)?,
        })
    }
}
