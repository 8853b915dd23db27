//! `goodput selftest`: this machine against itself, to show what it can measure at most.

use super::{Exit, Failure, Outcome, interrupt};
use crate::output::{self, selftest};
use engine::Cancel;
use model::{ErrorCode, Event, Plan, Request, Run, Scheme, Target, Transport, units};
use os::{listen::ListenOn, options::SocketOptions};
use protocols::server::{Config, Observer};
use runner::measure;
use session::Watcher;
use std::{net::Ipv4Addr, sync::Arc, time::Duration};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  goodput selftest --time 3s")]
pub struct SelftestArgs {
    /// How long each of the tests runs
    #[arg(long, short, value_name = "TIME", default_value = "1s", value_parser = units::parse_time)]
    time: Duration,
    /// Print one JSON document with the kernel's features and every run
    #[arg(long, short = 'J')]
    json: bool,
}

/// A name, and the datagram size for UDP.
const CASES: [(&str, Option<u32>); 3] = [
    ("TCP, 1 stream", None),
    ("UDP, 1448-byte datagrams", Some(1448)),
    ("UDP, 64-byte datagrams", Some(64)),
];

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Selftest<'a> {
    schema: u32,
    /// Whether this system has each.
    features: std::collections::BTreeMap<&'a str, bool>,
    runs: &'a [Run],
    error: Option<&'a str>,
    error_code: Option<ErrorCode>,
}

struct QuietObserver;

impl Observer for QuietObserver {
    fn watch(&self) -> Box<dyn Watcher + Send> {
        Box::new(|_: &Event| {})
    }

    fn notice(&self, message: &str) {
        output::warn(message);
    }
}

impl SelftestArgs {
    pub fn run(self) -> Outcome {
        if self.time < Plan::MIN_INTERVAL {
            return Err(Failure::usage("--time must be at least 100 ms"));
        }
        let no_loopback = |error: &dyn std::fmt::Display| {
            Failure::failed(format_args!("cannot use the loopback interface: {error}"))
        };
        let features = os::features::probe().map_err(|error| no_loopback(&os::describe(&error)))?;
        let on = ListenOn { address: Some((Ipv4Addr::LOCALHOST, 0).into()), ..ListenOn::default() };
        let config = Config { on, ports: vec![(Scheme::Iperf3, 0)], ..Config::default() };
        let server = runner::start_server(config).map_err(|error| no_loopback(&error))?;
        server.skipped.first().map_or(Ok(()), |error| Err(no_loopback(error)))?;
        let port = server.listening()[0].address.port();
        let stop = Cancel::new();
        let runs = std::thread::scope(|scope| {
            scope.spawn(|| server.run(Arc::new(QuietObserver), &stop));
            let runs = self.measure_all(&Target::new(
                Scheme::Iperf3,
                Ipv4Addr::LOCALHOST.to_string(),
                port,
            ));
            stop.cancel();
            runs
        });
        let error = runs
            .iter()
            .find_map(|run| run.error.clone().or(run.cut_short.then(|| "interrupted".into())));
        if self.json {
            let code = runs.iter().find_map(|run| run.error_code);
            output::print_json(&Selftest {
                schema: Run::SCHEMA,
                features: features.iter().map(|feature| (feature.name, feature.found)).collect(),
                runs: &runs,
                error: error.as_deref(),
                error_code: error.as_ref().map(|_| code.unwrap_or(ErrorCode::Interrupted)),
            });
        } else if error.is_none() {
            output::say(selftest::conclusion(&runs, &features));
        }
        error.map_or(Ok(Exit::Measured), |error| Err(Failure::failed(error)))
    }

    /// Each case on the tuned path and then with offloads off, until one does not complete.
    fn measure_all(&self, target: &Target) -> Vec<Run> {
        let (cancel, mut runs) = (interrupt(), Vec::new());
        let show = |line: String| {
            if !self.json {
                output::say(line)
            }
        };
        show(selftest::heading());
        for (name, datagram_bytes) in CASES {
            for copy in [false, true] {
                let plan = Plan {
                    transport: if datagram_bytes.is_some() {
                        Transport::Udp
                    } else {
                        Transport::Tcp
                    },
                    time: Some(self.time),
                    length_bytes: datagram_bytes,
                    congestion: datagram_bytes.map_or_else(|| unpaced_congestion(target), |_| None),
                    copy,
                    ..Plan::default()
                };
                let run = measure(&Request::new(target.clone(), plan), &cancel, &mut |_| {});
                let complete = run.is_complete();
                runs.push(run);
                if !complete {
                    return runs;
                }
            }
            show(selftest::row(name, &runs[runs.len() - 2], &runs[runs.len() - 1]));
        }
        runs
    }
}

/// BBR paces by its estimate of the path, which on loopback holds it far below what the machine
/// can do. Reno is in every Linux kernel and open to every user.
fn unpaced_congestion(target: &Target) -> Option<String> {
    let socket =
        os::connect::open((Ipv4Addr::LOCALHOST, target.port_or_default()).into(), Transport::Tcp)
            .ok()?;
    let works = |name: &String| {
        SocketOptions { congestion: Some(name.clone()), ..Default::default() }
            .apply(&socket)
            .is_ok()
    };
    ["cubic", "reno"].map(String::from).into_iter().find(works)
}
