//! Running the same command line through real iperf3 and through the drop-in.

use lab::{Output, Process, Server};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::{collections::HashSet, fmt, process::Command, sync::Mutex, thread};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Real,
    DropIn,
}

impl Program {
    pub fn command(self, args: &str) -> Command {
        let mut command = match (self, std::env::var_os("GOODPUT_TEST_IPERF3")) {
            (Self::Real, Some(other)) => Command::new(other),
            (Self::Real, None) => Command::new(lab::program("iperf3")),
            (Self::DropIn, _) => Command::new(env!("CARGO_BIN_EXE_goodput")),
        };
        command.args((self == Self::DropIn).then_some("iperf3")).args(args.split_whitespace());
        command.env_remove("IPERF3_PASSWORD");
        command
    }

    #[track_caller]
    pub fn run(self, args: &str) -> Output {
        lab::run(&mut self.command(args))
    }

    /// On 127.0.0.1, unless `args` has another `-B`.
    #[track_caller]
    pub fn server(self, args: &str) -> Server {
        let port = lab::free_port();
        let line = format!("-s -B 127.0.0.1 -p {port} --forceflush {args}");
        let process = Process::spawn(&mut self.command(&line));
        process.wait_for_tcp(port);
        Server { process, port }
    }

    /// To 127.0.0.1, unless `args` has another `-c`.
    pub fn client_command(self, port: u16, args: &str) -> Command {
        self.command(&format!("-c 127.0.0.1 -p {port} --forceflush {args}"))
    }

    #[track_caller]
    pub fn client(self, port: u16, args: &str) -> Process {
        Process::spawn(&mut self.client_command(port, args))
    }

    /// The minor version: 12 for iperf 3.12.
    pub fn version(self) -> u32 {
        let text = self.run("-v").success().stdout;
        let digits = text
            .strip_prefix("iperf 3.")
            .and_then(|v| v.split(|c: char| !c.is_ascii_digit()).next());
        digits
            .and_then(|digits| digits.parse().ok())
            .unwrap_or_else(|| panic!("no version in {text}"))
    }
}

/// What the two ends of one successful test printed.
#[derive(Debug)]
pub struct Ends {
    pub client: Output,
    pub server: Output,
}

#[track_caller]
pub fn one_test(client: Program, client_args: &str, server: Program, server_args: &str) -> Ends {
    let server = server.server(&format!("-1 {server_args}"));
    let client = client.client(server.port, client_args).wait().success();
    Ends { client, server: server.wait().success() }
}

/// The same test three times at once: between two iperf3s, then with our client, then our server.
pub fn in_parallel(client_args: &str, server_args: &str) -> [Ends; 3] {
    use Program::{DropIn, Real};
    let started = [(Real, Real), (DropIn, Real), (Real, DropIn)].map(|(client, server)| {
        let server = server.server(&format!("-1 {server_args}"));
        (client.client(server.port, client_args), server)
    });
    started.map(|(client, server)| Ends {
        client: client.wait().success(),
        server: server.wait().success(),
    })
}

/// The cases are slow but light, so several run at once.
pub fn concurrently<T: Sync + fmt::Debug>(cases: &[T], check: impl Fn(&T) + Sync) {
    let queue = Mutex::new(cases.iter());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..cases.len().min(18) {
            scope.spawn(|| {
                while let Some(case) = next() {
                    // A failure is then reported under the case's name.
                    let named = thread::Builder::new().name(format!("{case:?}"));
                    named
                        .spawn_scoped(scope, || check(case))
                        .unwrap()
                        .join()
                        .expect("the case above failed");
                }
            });
        }
    });
}

/// The output as exactly one JSON document in which no object has a key twice.
#[track_caller]
pub fn strict_json(output: &Output) -> Value {
    output.parse::<DistinctKeys>();
    output.json()
}

struct DistinctKeys;

impl<'de> Deserialize<'de> for DistinctKeys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E>(self, $(_: $kind)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for DistinctKeys {
    type Value = Self;

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = members.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key {key} comes twice")));
            }
        }
        Ok(self)
    }
}
