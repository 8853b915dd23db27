//! An iperf3 command line as what to do. No I/O.

mod c_numbers;
mod client;
#[cfg(test)]
mod tests;

use super::table::{Key, TABLE};
use crate::compat::{
    flags::{Parsed, ParsedFlag, UsageError},
    format::Unit,
    values,
};
use model::{IpVersion, Plan, Request, Role, Scheme};
use os::options::Keepalive;
use protocols::iperf3::Extras;
use std::{ffi::OsString, ops::RangeInclusive, path::PathBuf, time::Duration};

const DAY_SECONDS: u64 = 86_400;
const LAST_CPU: usize = 1023;

#[derive(Debug)]
pub enum Command {
    Help,
    Version,
    Client(Common, Box<Client>),
    Server(Common, Box<Server>),
}

#[derive(Debug)]
pub struct Common {
    pub style: Style,
    pub log_file: Option<PathBuf>,
    pub pid_file: Option<PathBuf>,
    pub receive_timeout: Option<Duration>,
    pub send_timeout: Option<Duration>,
    pub keepalive: Option<Keepalive>,
    /// About the command line.
    pub warnings: Vec<String>,
}

impl Common {
    /// How long a test may move no data: iperf3's two minutes, unless a flag says otherwise.
    pub fn data_timeout(&self) -> Duration {
        // The kernel applies a shorter one only once it has had to retransmit.
        let send = self.send_timeout.map(|time| time.max(Duration::from_secs(1)));
        let asked = self.receive_timeout.into_iter().chain(send);
        asked.min().unwrap_or(Duration::from_secs(120))
    }
}

/// How reports look.
#[derive(Debug, Clone)]
pub struct Style {
    pub layout: Layout,
    pub unit: Unit,
    pub verbose: bool,
    pub debug: bool,
    /// A strftime format.
    pub timestamps: Option<String>,
    pub title: Option<String>,
    pub file: Option<PathBuf>,
}

impl Style {
    pub fn plain(layout: Layout) -> Self {
        let unit = Unit::ADAPTIVE_BITS;
        Self {
            layout,
            unit,
            verbose: false,
            debug: false,
            timestamps: None,
            title: None,
            file: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Text,
    Json,
    JsonStream { then_whole: bool },
}

#[derive(Debug)]
pub struct Client {
    pub request: Request,
    pub extras: Extras,
    pub connect_timeout: Option<Duration>,
}

#[derive(Debug)]
pub struct Server {
    pub port: u16,
    /// The settings that a server has too: address, device, IP version, interval and CPU.
    pub local: Plan,
    pub daemon: bool,
    pub one_off: bool,
    pub idle_timeout: Option<Duration>,
    pub max_rate: Option<u64>,
    /// The time over which `max_rate` is averaged.
    pub rate_window: Duration,
    pub max_time: Option<Duration>,
    pub login: Option<Login>,
}

#[derive(Debug)]
pub struct Login {
    pub private_key: PathBuf,
    pub users: PathBuf,
    pub skew: Option<Duration>,
}

type Flags = Parsed<Key>;
type Outcome<T> = Result<T, UsageError>;

pub fn parse(args: &[OsString]) -> Outcome<Command> {
    let mut flags = TABLE.parse(args)?;
    if flags.has(Key::Help) {
        return Ok(Command::Help);
    }
    if flags.has(Key::Version) {
        return Ok(Command::Version);
    }
    drop_unused(&mut flags);
    c_numbers::rewrite(&mut flags);
    at_most_one(&flags, &[Key::Server, Key::Client])?;
    match (flags.last(Key::Client), flags.has(Key::Server)) {
        (Some(host), _) => {
            flags.check_role(Role::Client)?;
            Ok(Command::Client(common(&flags)?, Box::new(client::read(&flags, host)?)))
        }
        (None, true) => {
            flags.check_role(Role::Server)?;
            Ok(Command::Server(common(&flags)?, Box::new(server(&flags)?)))
        }
        (None, false) => Err(UsageError("give -s for a server or -c HOST for a client".into())),
    }
}

/// What iperf3 passes over, with a warning where that may come as a surprise.
fn drop_unused(flags: &mut Flags) {
    if let Err(UsageError(stray)) = flags.check_no_operands() {
        flags.warnings.push(stray + ", and is ignored");
    }
    if flags.has(Key::NoFq) {
        flags.warnings.push("--no-fq-socket-pacing is deprecated; use --fq-rate 0".into());
    }
    if layout(flags) != Layout::Text {
        let has_no_effect =
            flags.flags.iter().filter(|given| [Key::Format, Key::Verbose].contains(&given.key));
        flags
            .warnings
            .extend(has_no_effect.map(|given| format!("{} has no effect on JSON", given.name)));
    }
    let transports = [Key::Udp, Key::Mptcp, Key::Sctp];
    let last = flags.flags.iter().map(|given| given.key).rfind(|key| transports.contains(key));
    if flags.has(Key::Client) {
        let is_replaced =
            |given: &ParsedFlag<Key>| transports.contains(&given.key) && Some(given.key) != last;
        flags.warn("a later flag names another transport", is_replaced);
    }
    let is_ipv6 = |host: &ParsedFlag<Key>| host.text().is_ok_and(|host| host.contains(':'));
    if last == Some(Key::Udp)
        && !flags.has(Key::Ipv6)
        && !flags.last(Key::Client).is_some_and(is_ipv6)
    {
        flags.warn("with -u it needs -6 or an IPv6 address", |given| given.key == Key::FlowLabel);
    }
}

/// How to report a command line that [`parse`] refused, and which may not even split into flags.
pub fn layout_asked_for(args: &[OsString]) -> Layout {
    let mut flags = Parsed::default();
    match TABLE.parse(args) {
        Ok(whole) => flags = whole,
        Err(_) => {
            let alone = args.chunks(1).filter_map(|word| TABLE.parse(word).ok());
            flags.flags.extend(alone.flat_map(|word| word.flags));
        }
    }
    layout(&flags)
}

/// Panics unless `args` gives a plan that the native commands accept too, or one line of error.
#[cfg(any(test, fuzzing))]
pub fn check(args: &[OsString]) {
    layout_asked_for(args);
    match parse(args) {
        Ok(Command::Client(_, client)) if !client.request.target.is_multicast() => {
            model::settings::validate(&client.request.target, &client.request.plan).unwrap();
        }
        Ok(_) => {}
        Err(error) => assert_eq!(error.0.lines().count(), 1),
    }
}

/// The last value of a flag. Earlier ones are checked all the same.
fn value<T>(
    flags: &Flags,
    key: Key,
    read: impl Fn(&ParsedFlag<Key>) -> Outcome<T>,
) -> Outcome<Option<T>> {
    let mut uses = flags.flags.iter().filter(|given| given.key == key);
    uses.try_fold(None, |_, given| read(given).map(Some))
}

fn at_most_one(flags: &Flags, keys: &[Key]) -> Outcome<()> {
    let mut given = keys.iter().filter_map(|key| flags.last(*key));
    match (given.next(), given.next()) {
        (Some(one), Some(other)) => {
            Err(UsageError(format!("{} and {} cannot be used together", one.name, other.name)))
        }
        _ => Ok(()),
    }
}

fn text(given: &ParsedFlag<Key>) -> Outcome<String> {
    given.text().map(String::from)
}

fn whole_seconds(given: &ParsedFlag<Key>, range: RangeInclusive<u64>) -> Outcome<Duration> {
    let expected = format!("a whole number of seconds from {} to {}", range.start(), range.end());
    let fits = |time: &Duration| time.subsec_nanos() == 0 && range.contains(&time.as_secs());
    given.read(expected, |text| values::seconds(text).filter(fits))
}

fn milliseconds(given: &ParsedFlag<Key>, min: u64) -> Outcome<Duration> {
    given.number(min..=DAY_SECONDS * 1000).map(Duration::from_millis)
}

fn interval(text: &str) -> Option<Duration> {
    let range = Plan::MIN_INTERVAL..=Duration::from_secs(60);
    values::seconds(text).filter(|time| time.is_zero() || range.contains(time))
}

fn size_up_to(given: &ParsedFlag<Key>, max: u32) -> Outcome<u32> {
    let expected = format!("a size of up to {}M, such as 1448 or 64K", max >> 20);
    given.read(expected, |text| values::size(text)?.try_into().ok().filter(|size| *size <= max))
}

/// To iperf3, a setting of 0 is one that was not made.
fn unless_zero<T: Default + PartialEq>(value: Option<T>) -> Option<T> {
    value.filter(|value| *value != T::default())
}

fn port(flags: &Flags) -> Outcome<u16> {
    let port = value(flags, Key::Port, |given| given.number(1..=u16::MAX))?;
    Ok(port.unwrap_or(Scheme::Iperf3.default_port()))
}

fn layout(flags: &Flags) -> Layout {
    match (flags.has(Key::JsonStream), flags.has(Key::Json)) {
        (true, _) => Layout::JsonStream { then_whole: flags.has(Key::JsonStreamFull) },
        (false, true) => Layout::Json,
        (false, false) => Layout::Text,
    }
}

fn common(flags: &Flags) -> Outcome<Common> {
    let unit = |given: &ParsedFlag<Key>| {
        let letter = |text: &str| text.chars().next().filter(|c| "kmgtKMGT".contains(*c));
        given.read("one of k, m, g, t, K, M, G and T", |text| Unit::from_letter(letter(text)?))
    };
    let timestamps =
        |given: &ParsedFlag<Key>| given.value.as_ref().map_or(Ok("%c ".into()), |_| text(given));
    let debug = |given: &ParsedFlag<Key>| {
        given.value.as_ref().map_or(Ok(1), |_| given.number(i64::MIN..=i64::MAX))
    };
    let style = Style {
        layout: layout(flags),
        unit: value(flags, Key::Format, unit)?.unwrap_or(Unit::ADAPTIVE_BITS),
        verbose: flags.has(Key::Verbose),
        debug: value(flags, Key::Debug, debug)?.is_some_and(|level| level != 0),
        timestamps: value(flags, Key::Timestamps, timestamps)?,
        title: value(flags, Key::Title, text)?,
        file: value(flags, Key::File, ParsedFlag::path)?,
    };
    Ok(Common {
        style,
        log_file: value(flags, Key::LogFile, ParsedFlag::path)?,
        pid_file: value(flags, Key::PidFile, ParsedFlag::path)?,
        receive_timeout: value(flags, Key::ReceiveTimeout, |given| milliseconds(given, 100))?,
        send_timeout: unless_zero(value(flags, Key::SendTimeout, |given| milliseconds(given, 0))?),
        keepalive: value(flags, Key::KeepAlive, |given| {
            given.read("IDLE/INTERVAL/COUNT, such as 60/10/3", keepalive)
        })?,
        warnings: flags.warnings.clone(),
    })
}

fn keepalive(text: &str) -> Option<Keepalive> {
    let mut parts = text.splitn(3, '/');
    // The limits are those of Linux.
    let mut part = |max: u32| match parts.next().unwrap_or_default() {
        "" | "0" => Some(None),
        number => number.parse().ok().filter(|n| (1..=max).contains(n)).map(Some),
    };
    let seconds = |count: Option<u32>| count.map(|count| Duration::from_secs(count.into()));
    let (idle, interval, count) = (part(32_767)?, part(32_767)?, part(127)?);
    Some(Keepalive { idle: seconds(idle), interval: seconds(interval), count })
}

fn host_and_device(given: &ParsedFlag<Key>) -> Outcome<(String, Option<String>)> {
    given.read("a host name or address, with an optional %DEVICE", values::host_and_device)
}

/// The settings of either role.
fn local_plan(flags: &Flags) -> Outcome<Plan> {
    let mut plan = Plan { pkcs1_padding: flags.has(Key::Pkcs1), ..Plan::default() };
    for given in &flags.flags {
        match given.key {
            Key::Ipv4 => plan.ip_version = Some(IpVersion::Ipv4),
            Key::Ipv6 => plan.ip_version = Some(IpVersion::Ipv6),
            Key::BindDevice => plan.device = Some(text(given)?).filter(|name| !name.is_empty()),
            Key::SctpBind => plan.sctp_bind.push(host_and_device(given)?.0),
            Key::Client => plan.device = host_and_device(given)?.1.or(plan.device),
            Key::Bind => {
                let (host, device) = host_and_device(given)?;
                (plan.bind, plan.device) = (Some(host), device.or(plan.device));
            }
            Key::Interval => {
                let time = given.read("0, or 0.1 to 60 seconds", interval)?;
                plan.interval = unless_zero(Some(time));
            }
            Key::Affinity => {
                let cpu = |text: &str| text.parse().ok().filter(|cpu| *cpu <= LAST_CPU);
                let expected = format!("a CPU from 0 to {LAST_CPU}, or two with a comma");
                (plan.affinity, plan.server_affinity) = given.read(expected, |text| {
                    Some(match values::with_optional(text, ',') {
                        (own, Some(servers)) => (vec![cpu(own)?], Some(cpu(servers)?)),
                        (own, None) => (vec![cpu(own)?], None),
                    })
                })?;
            }
            _ => {}
        }
    }
    Ok(plan)
}

fn server(flags: &Flags) -> Outcome<Server> {
    let local = local_plan(flags)?;
    let names_two = |given: &ParsedFlag<Key>| given.text().is_ok_and(|text| text.contains(','));
    if flags.flags.iter().any(|given| given.key == Key::Affinity && names_two(given)) {
        return Err(UsageError("-A with a second CPU is for the client only".into()));
    }
    value(flags, Key::ClientPort, |given| given.number(1..=u16::MAX))?;
    let skew = value(flags, Key::Skew, |given| whole_seconds(given, 1..=i32::MAX as u64))?;
    let login = match (
        value(flags, Key::PrivatePem, ParsedFlag::path)?,
        value(flags, Key::Users, ParsedFlag::path)?,
    ) {
        (Some(private_key), Some(users)) => Some(Login { private_key, users, skew }),
        (None, None) => None,
        _ => {
            let message = "--rsa-private-key-path and --authorized-users-path go together";
            return Err(UsageError(message.into()));
        }
    };
    let rate_limit = value(flags, Key::RateLimit, |given| {
        given.read("a rate such as 100M, with an optional /SECONDS of 0.1 to 60", |text| {
            let (rate, over) = values::with_optional(text, '/');
            Some((values::rate(rate)?, interval(over.unwrap_or("5"))?))
        })
    })?;
    let (max_rate, rate_window) = rate_limit.unzip();
    let seconds_from = |min| move |given: &ParsedFlag<Key>| whole_seconds(given, min..=DAY_SECONDS);
    Ok(Server {
        port: port(flags)?,
        local,
        daemon: flags.has(Key::Daemon),
        one_off: flags.has(Key::OneOff),
        idle_timeout: value(flags, Key::IdleTimeout, seconds_from(1))?,
        max_rate: unless_zero(max_rate),
        rate_window: unless_zero(rate_window).unwrap_or(Duration::from_secs(1)),
        max_time: unless_zero(value(flags, Key::DurationLimit, seconds_from(0))?),
        login,
    })
}
