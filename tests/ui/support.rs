use lab::{Goodput, Host, Process, TIMEOUT};
use serde_json::Value;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::SocketAddr,
};

pub struct Ui {
    pub goodput: Goodput,
    pub process: Process,
    pub link: String,
    pub address: SocketAddr,
    host: Host,
}

impl Ui {
    pub fn start() -> Self {
        Self::start_on(&Host::local(), "")
    }

    pub fn start_on(host: &Host, flags: &str) -> Self {
        Self::start_with(host, flags, &[])
    }

    pub fn start_with(host: &Host, flags: &str, environment: &[(&str, &str)]) -> Self {
        let goodput = Goodput::new(env!("CARGO_BIN_EXE_goodput")).on(host);
        let mut command = goodput.command(format!("ui --port 0 {flags}"));
        let process = Process::spawn(command.envs(environment.iter().copied()));
        let link = process.wait_for_line("http://").split(' ').nth(1).unwrap().to_owned();
        let address = link.split('/').nth(2).unwrap().parse().unwrap();
        Self { goodput, process, link, address, host: host.clone() }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> impl Read + use<> {
        let mut stream = self.host.tcp_connect(self.address);
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let own = format!("Host: {}\r\n", self.address);
        let (host, length) = (if headers.contains("Host:") { "" } else { &own }, body.len());
        let request =
            format!("{line} HTTP/1.1\r\n{host}{headers}Content-Length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// The status and the body. Each of `headers` ends in CRLF.
    pub fn ask(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let answer = std::io::read_to_string(self.send(line, headers, body)).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub fn get(&self, call: &str) -> Value {
        serde_json::from_str(&self.ask(&format!("GET /api/{call}"), "", "").1).unwrap()
    }

    pub fn post(&self, call: &str, body: Value) -> (u16, Value) {
        let (status, body) = self.ask(&format!("POST /api/{call}"), JSON, &body.to_string());
        (status, serde_json::from_str(&body).unwrap())
    }

    /// The job's events, up to the first that holds `text`.
    pub fn events_until(&self, text: &str) -> Vec<(String, Value)> {
        let (mut events, mut name) = (Vec::new(), String::new());
        let began = std::time::Instant::now();
        for line in BufReader::new(self.send("GET /api/events", "", "")).lines().map(Result::unwrap)
        {
            assert!(began.elapsed() < TIMEOUT, "no event with {text:?}: {events:?}");
            if let Some(given) = line.strip_prefix("event: ") {
                name = given.into();
            } else if let Some(data) = line.strip_prefix("data: ") {
                events.push((name.clone(), serde_json::from_str(data).unwrap()));
                if name == text || data.contains(text) {
                    return events;
                }
            }
        }
        panic!("the stream ended before {text:?}: {events:?}");
    }

    /// The data of the job's last event.
    pub fn ending(&self) -> Value {
        self.events_until("\"stopped\":").pop().unwrap().1
    }
}

pub const JSON: &str = "Content-Type: application/json\r\n";
