use lab::{Goodput, GoodputServer, Host, Lab, Output, Process};
use model::{Direction, Flow, Run, UdpStats};

/// A `goodput serve` that logs JSON, and a client that can reach it.
pub struct Pair {
    pub client: Goodput,
    pub server: GoodputServer,
    pub host: Host,
    pub address: String,
}

impl Pair {
    pub fn local(serve: &str) -> Self {
        Self::between(&Host::local(), &Host::local(), serve)
    }

    pub fn in_lab(lab: &Lab, serve: &str) -> Self {
        Self::between(&lab.client, &lab.server, serve)
    }

    fn between(client: &Host, server: &Host, serve: &str) -> Self {
        let goodput = lab::goodput!();
        Self {
            client: goodput.on(client),
            server: goodput.on(server).serve(&format!("--json {serve}")),
            host: client.clone(),
            address: server.ipv4().to_string(),
        }
    }

    pub fn target(&self) -> String {
        format!("{}:{}", self.address, self.server.port)
    }

    /// The server under each of its three protocols.
    pub fn targets(&self) -> [String; 3] {
        let (address, server) = (&self.address, &self.server);
        [
            self.target(),
            format!("iperf2://{address}:{}", server.iperf2_port),
            format!("nuttcp://{address}:{}", server.nuttcp_port),
        ]
    }

    pub fn spawn(&self, flags: &str) -> Process {
        self.client.spawn(format!("test {} --no-save {flags}", self.target()))
    }

    /// Starts a test, and returns once it has reported an interval.
    pub fn running(&self, flags: &str) -> Process {
        let process = self.spawn(&format!("--json-stream --interval 100ms {flags}"));
        process.wait_for_line(r#""event":"interval""#);
        process
    }

    #[track_caller]
    pub fn test(&self, flags: &str) -> Run {
        test(&self.client, &self.target(), flags)
    }

    /// The real iperf3 as the client.
    pub fn iperf3(&self, flags: &str) -> Process {
        self.host.spawn(format!("iperf3 -c {} -p {} {flags}", self.address, self.server.port))
    }

    /// The server's record of its nth test, counted from 1.
    #[track_caller]
    pub fn served(&self, nth: usize) -> Run {
        serde_json::from_str(&self.server.wait_for_lines(r#"{"schema""#, nth)[nth - 1]).unwrap()
    }
}

#[track_caller]
pub fn test(client: &Goodput, target: &str, flags: &str) -> Run {
    client.run(format!("test {target} --json --no-save {flags}")).success().parse()
}

/// The run that ends a `--json-stream`.
#[track_caller]
pub fn finished(output: &Output) -> Run {
    let last = output.json_lines().pop().unwrap();
    assert_eq!(last["event"], "finished");
    serde_json::from_value(last["data"].clone()).unwrap()
}

#[track_caller]
pub fn flow(run: &Run, direction: Direction) -> &Flow {
    run.flow(direction).unwrap_or_else(|| panic!("no {direction:?} in {run:#?}"))
}

#[track_caller]
pub fn udp(run: &Run, direction: Direction) -> &UdpStats {
    flow(run, direction).total.udp.as_ref().unwrap()
}

pub fn warning<'a>(run: &'a Run, code: &str) -> Option<&'a str> {
    run.warnings.iter().find(|warning| warning.code == code).map(|warning| warning.message.as_str())
}

/// Asserts a failure with this code and one line of standard error that has these words.
#[track_caller]
pub fn assert_fails(output: Output, code: i32, words: &str) {
    let output = output.expect_code(code);
    let lines: Vec<_> =
        output.stderr.lines().filter(|line| !line.starts_with("warning: ")).collect();
    assert!(
        lines.len() == 1 && lines[0].contains(words),
        "wanted one line with '{words}': {}",
        output.stderr
    );
}

/// Runs cases that mostly wait side by side.
pub fn in_parallel<T: Send>(cases: impl IntoIterator<Item = T>, check: impl Fn(T) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| check(case));
        }
    });
}

/// For a figure that a busy machine can only make worse: one good attempt shows the product right.
#[track_caller]
pub fn best_of_five(attempt: impl Fn() -> Result<(), String>) {
    let failures: Vec<_> = (0..5).map_while(|_| attempt().err()).collect();
    assert!(failures.len() < 5, "{failures:#?}");
}
