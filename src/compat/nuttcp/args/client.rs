//! What a client's command line asks for.

use super::{idle_time, port, refuse, unsupported};
use crate::compat::{
    flags::{Parsed, ParsedFlag, UsageError},
    nuttcp::{
        table::Key,
        values::{self, Amount, Rate},
    },
};
use model::{Direction, IpVersion, Plan, Request, Scheme, Target, text::printable};
use std::time::Duration;
use wire::nuttcp::{Format, OLD_DATA_PORT, Params};

const UDP_BUFFER_BYTES: u32 = 8192;

#[derive(Debug)]
pub struct Client {
    /// Its plan holds what only this end needs to know.
    request: Request,
    /// Without what depends on the buffer size, which for UDP depends on the path.
    params: Params,
    length: Option<u32>,
    amount: Option<Amount>,
    rate: Rate,
    pub retry: bool,
    pub name: Option<String>,
    pub brief: bool,
    pub verbose: bool,
    pub very_verbose: bool,
    /// What nuttcp would say on standard error before it went on.
    pub notices: Vec<String>,
}

fn target(parsed: &Parsed<Key>) -> Result<Target, UsageError> {
    let host = match &parsed.operands[..] {
        [] => return refuse("name the server, or serve with -S"),
        [host] => host.to_string_lossy(),
        _ => return unsupported("a second host", "goodput runs no third-party tests over nuttcp"),
    };
    if host.contains('/') {
        return unsupported("a host with '/'", "control and data go to the same address");
    }
    let port = port(parsed, Key::ControlPort, Scheme::Nuttcp.default_port())?;
    match host.parse::<Target>() {
        Ok(target) if target.port.is_none() => Ok(Target::new(Scheme::Nuttcp, target.host, port)),
        _ => refuse(format!("'{}' is not a host name or address", printable(&host, 60))),
    }
}

pub(super) fn parse(parsed: &Parsed<Key>) -> Result<Client, UsageError> {
    let plan =
        Plan { timeout: idle_time(parsed)?.unwrap_or(Plan::default().timeout), ..Plan::default() };
    let mut client = Client {
        request: Request::new(target(parsed)?, plan),
        params: Params { port: port(parsed, Key::DataPort, OLD_DATA_PORT)?, ..Params::default() },
        length: None,
        amount: None,
        rate: if parsed.has(Key::Udp) || parsed.has(Key::Jitter) {
            Rate::Kilobits(1000)
        } else {
            Rate::Unlimited
        },
        retry: parsed.has(Key::Retry),
        name: None,
        brief: true,
        verbose: false,
        very_verbose: false,
        notices: parsed.warnings.clone(),
    };
    parsed.flags.iter().try_for_each(|given| client.apply(given))?;
    let sets_server_window = |given: &ParsedFlag<Key>| {
        given.key == Key::Window && given.text().is_ok_and(|text| text.starts_with('s'))
    };
    if !parsed.flags.iter().any(sets_server_window) {
        client.params.window_bytes = client.request.plan.window_bytes;
    }
    client.finish()?;
    Ok(client)
}

impl Client {
    fn apply(&mut self, given: &ParsedFlag<Key>) -> Result<(), UsageError> {
        let (params, plan, text) = (&mut self.params, &mut self.request.plan, given.text()?);
        match given.key {
            Key::Transmit => params.direction = Direction::Up,
            Key::Receive => params.direction = Direction::Down,
            Key::Udp if text == "u" => (params.udp, self.rate) = (true, Rate::Unlimited),
            Key::Udp => params.udp = true,
            Key::Jitter => (params.udp, params.jitter, params.instantaneous) = (true, true, true),
            Key::Flip => params.flipped = true,
            Key::Streams => {
                let asked = given.number(1..=u32::MAX)?;
                params.streams = asked.min(Plan::MAX_STREAMS) as u16;
                self.notices
                    .extend((asked > Plan::MAX_STREAMS).then(|| "-N is lowered to 128".into()));
            }
            Key::Time => {
                let time = |text: &str| values::time(text, Plan::DEFAULT_TIME);
                params.time = Some(given.read("a time such as 5 or 2m", time)?);
            }
            Key::Interval => {
                let time = |text: &str| values::time(text, Duration::from_secs(1));
                let asked = given.read("a time such as 1 or 0.5", time)?;
                params.interval = Some(asked.max(Plan::MIN_INTERVAL));
                self.notices
                    .extend((asked < Plan::MIN_INTERVAL).then(|| "-i is raised to 0.1".into()));
            }
            Key::Amount => {
                self.amount = Some(given.read("a count, or a size such as 10m", values::amount)?)
            }
            Key::Length => {
                let fits = |bytes: &u32| (1..=Plan::MAX_BLOCK_BYTES).contains(bytes);
                self.length = Some(
                    given.read("a size from 1 to 1m", |text| values::length(text).filter(fits))?,
                );
            }
            Key::Window => {
                let size =
                    |text: &str| values::window(text.strip_prefix(['s', 'b']).unwrap_or(text));
                let bytes = Some(given.read("a size in KB, under 2g", size)?).filter(|n| *n != 0);
                *if text.starts_with('s') {
                    &mut params.window_bytes
                } else {
                    &mut plan.window_bytes
                } = bytes;
            }
            Key::Rate => self.apply_rate(given)?,
            Key::Burst => plan.burst = Some(given.number(1..=1000)?),
            Key::Mss => params.mss_bytes = Some(given.number(0..=65_535)?).filter(|n| *n != 0),
            Key::Dscp => {
                let tos = given.read(
                    "a DSCP up to 63, a TOS byte (0xb8t) or a precedence (5p)",
                    values::tos,
                )?;
                params.tos = Some(tos).filter(|tos| *tos != 0);
            }
            Key::NoDelay => params.no_delay = true,
            Key::Ipv4 => plan.ip_version = Some(IpVersion::Ipv4),
            Key::Ipv6 => plan.ip_version = Some(IpVersion::Ipv6),
            Key::Name => self.name = Some(printable(text, 40)),
            Key::Verbose => {
                (self.brief, self.verbose, self.very_verbose) = (false, true, text == "v")
            }
            Key::Brief => {
                let level = if text.is_empty() { 1 } else { given.number(i32::MIN..=i32::MAX)? };
                (self.brief, self.verbose) = (level != 0, level <= 0);
            }
            Key::Format => apply_format(&mut params.format, given)?,
            Key::Extra => {
                let cpu = |text: &str| text.strip_prefix('c')?.parse().ok();
                plan.affinity = vec![given.read("c and a CPU number", cpu)?];
            }
            _ => {}
        }
        Ok(())
    }

    fn apply_rate(&mut self, given: &ParsedFlag<Key>) -> Result<(), UsageError> {
        let read = |text: &str| {
            let text = text.strip_prefix(['i', 'a']).unwrap_or(text);
            let (rate, burst) = match text.split_once('/') {
                Some((rate, burst)) => {
                    (rate, Some(burst.parse().ok().filter(|n| (1..=1000).contains(n))?))
                }
                None => (text, None),
            };
            Some((if rate == "u" { Rate::Unlimited } else { values::rate(rate)? }, burst))
        };
        let (rate, burst) = given.read("a rate such as 500 (kbit/s), 10m or 100p", read)?;
        self.rate = rate;
        self.request.plan.burst = burst.or(self.request.plan.burst);
        self.params.instantaneous |= given.text()?.starts_with('i');
        Ok(())
    }

    /// Applies the defaults and rules that involve several flags.
    fn finish(&mut self) -> Result<(), UsageError> {
        let params = &mut self.params;
        if self.amount.is_none() {
            params.time.get_or_insert(Plan::DEFAULT_TIME);
        }
        if params.time.zip(params.interval).is_some_and(|(time, interval)| interval >= time) {
            self.notices.push("ignoring -i, which is not shorter than the test".into());
            params.interval = None;
        }
        params.no_delay &= !params.udp;
        if params.udp && params.mss_bytes.take().is_some() {
            self.notices.push("-M is ignored: it is for TCP; for UDP use -l".into());
        }
        let (least, most) = Params::DATAGRAM_BYTES.into_inner();
        if let Some(length) =
            self.length.as_mut().filter(|n| params.udp && !(least..=most).contains(n))
        {
            *length = (*length).clamp(least, most);
            self.notices.push(format!("-l is set to {length}: a datagram has 5 to 65507 bytes"));
        }
        let (udp, control_port) = (params.udp, self.request.target.port_or_default());
        let bursts = self.request.plan.burst.is_some_and(|burst| burst > 1);
        let whole = self.params(None);
        let violations = [
            (udp && whole.flipped, "-F is for TCP only"),
            (whole.jitter && whole.kilobits_per_second.is_none(), "-j needs a rate limit"),
            (whole.buffers == Some(0), "-n is less than one buffer; raise it, or lower -l"),
            (whole.ports().len() < whole.streams.into(), "-p and -N reach beyond port 65535"),
            (whole.ports().contains(&control_port), "-p and -N take in the control port (-P)"),
            (whole.kilobits_per_second > Some(Params::FASTEST_KILOBITS), "-R is above 4294g"),
            (
                bursts && whole.direction == Direction::Down,
                "a packet burst is not supported with -r",
            ),
        ];
        violations
            .into_iter()
            .find(|(violated, _)| *violated)
            .map_or(Ok(()), |(_, why)| refuse(why))
    }

    /// The test as this end runs it. The session adds what follows from the parameters.
    pub fn request(&self) -> Request {
        let Request { target, plan: local, .. } = self.request.clone();
        let Plan { window_bytes, burst, ip_version, affinity, timeout, .. } = local;
        let mut plan =
            Plan { window_bytes, burst, ip_version, affinity, timeout, ..self.params(None).plan() };
        if !plan.is_udp() && self.length.is_none() && self.rate == Rate::Unlimited {
            // Unpaced, the size of a write is invisible on the wire, and the engine's is faster.
            (plan.bytes, plan.blocks, plan.length_bytes) = (plan.amount_bytes(), None, None);
        }
        Request::new(target, Plan { rate_bits_per_second: None, ..plan })
    }

    /// The parameters for a path whose TCP segments hold `mss_bytes`.
    pub fn params(&self, mss_bytes: Option<u32>) -> Params {
        let buffer_bytes = self.length.unwrap_or_else(|| match self.params.udp {
            true => UDP_BUFFER_BYTES.min(1 << mss_bytes.unwrap_or(u32::MAX).max(32).ilog2()),
            false => self.params.buffer_bytes,
        });
        let size = u64::from(buffer_bytes);
        Params {
            buffer_bytes,
            buffers: self.amount.map(|amount| match amount {
                Amount::Buffers(buffers) => buffers,
                Amount::Bytes(bytes) => bytes / size,
            }),
            kilobits_per_second: match self.rate {
                Rate::Unlimited => None,
                Rate::Kilobits(kilobits) => Some(kilobits),
                Rate::Packets(packets) => Some((packets.saturating_mul(size) / 125).max(1)),
            },
            ..self.params.clone()
        }
    }
}

fn apply_format(format: &mut Format, given: &ParsedFlag<Key>) -> Result<(), UsageError> {
    let (option, on) = match given.text()? {
        "parse" => (Format::PARSE, true),
        "runningtotal" => (Format::RUNNING_TOTAL, true),
        "xmitstats" => (Format::SENT_TOO, true),
        "-drops" => (Format::NO_DROPS, true),
        "-percentloss" => (Format::NO_LOSS, true),
        "-retrans" => (Format::NO_RETRANSMITS, true),
        "rtt" => (Format::RTT, true),
        "-rtt" => (Format::RTT, false),
        "cwnd" => (Format::WINDOW, true),
        "-cwnd" => (Format::WINDOW, false),
        // It asks to leave out what goodput never prints.
        "-beta" => return Ok(()),
        _ => return Err(given.invalid("a format; to flip the connection, use -F")),
    };
    format.set(option, on);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Command, TABLE, parse},
        *,
    };
    use crate::compat::flags::testing::{for_any_command_line, words};

    fn client(line: &str) -> Client {
        match parse(&words(line)).unwrap() {
            Command::Client(client) => *client,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn udp_buffers_are_halved_to_fit_and_counts_follow() {
        let params = client("-u -R100p -n1m nas").params(Some(1448));
        assert_eq!((params.buffer_bytes, params.buffers), (1024, Some(1024)));
        assert_eq!((params.kilobits_per_second, params.time), (Some(819), None));
        assert_eq!(client("-u nas").params(Some(32_741)).buffer_bytes, 8192);
    }

    #[test]
    fn udp_is_limited_unless_asked() {
        let rate = |line| client(line).params(None).kilobits_per_second;
        assert_eq!([rate("-u -u nas"), rate("-R5m -u nas")], [Some(1000), Some(5000)]);
        assert_eq!([rate("-uu nas"), rate("-u -Ru nas"), rate("-u -R0 nas")], [None; 3]);
    }

    #[test]
    fn the_window_is_for_both_ends_unless_the_server_has_its_own() {
        let windows = |line| {
            let client = client(line);
            (client.request.plan.window_bytes, client.params(None).window_bytes)
        };
        assert_eq!(windows("-w1 nas"), (Some(1024), Some(1024)));
        assert_eq!(windows("-ws 2 -w1 nas"), (Some(1024), Some(2048)));
        assert_eq!(windows("-ws0 -w1 nas"), (Some(1024), None));
    }

    #[test]
    fn what_nuttcp_passes_over_or_mends_is_too_with_a_notice_if_it_may_surprise() {
        for (typed, meant, notices) in [
            ("-R10Mbps -T1sec -l8kb", "-R10 -T1 -l8", 2),
            ("-ur -D -l4 -N129", "-u -l5 -N128", 3),
            ("--nofork -d -wb -wb64 -n0x10 -c010", "-w64 -n16 -c8", 0),
            ("-xP 5 -fdebugmtu -i0.01 -b2", "-i0.1", 3),
        ] {
            let [typed, meant] = [typed, meant].map(|line| client(&format!("{line} nas")));
            assert_eq!((typed.params(None), typed.notices.len()), (meant.params(None), notices));
        }
        assert!(matches!(parse(&words("-SP -T1 -u -Ris5")), Ok(Command::Server(_))));
    }

    #[test]
    fn every_refusal_names_the_flag() {
        for flag in ["-s", "-m", "-g", "-ja", "-Ris", "-xt", "-xcs"] {
            let error = parse(&words(&format!("{flag} nas"))).unwrap_err().0;
            assert!(error.starts_with(&format!("{flag} is not supported: ")), "{error}");
        }
        for (line, words_expected) in [
            ("nas other", "third-party"),
            ("-u -F nas", "-F"),
            ("-j -Ru nas", "-j"),
            ("-n1k nas", "-n"),
            ("-N0 nas", "-N"),
            ("-p4990 -N20 nas", "control port"),
            ("-p65535 -N2 nas", "65535"),
            ("-r -Ri1m/5 nas", "burst"),
            ("-T1", "name the server"),
        ] {
            let error = parse(&words(line)).unwrap_err().0;
            assert!(error.contains(words_expected), "{error}");
        }
    }

    #[test]
    fn whatever_is_accepted_makes_a_line_that_a_server_accepts() {
        for_any_command_line(&TABLE, "nas", |args| {
            if let Ok(Command::Client(client)) = parse(args) {
                Params::parse(&client.params(Some(536)).line()).unwrap();
            }
        });
    }
}
