//! The routes of `ui`, `serve --web` and `serve --metrics`, and what they answer. A page's own
//! scripts and styles are no interface.

use crate::{
    documents::{TOKEN, serve},
    facts::Facts,
};
use lab::{Goodput, Host, Lab, TIMEOUT};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    time::Instant,
};

const UI: u16 = 5280;
const WEB: u16 = 8080;
const METRICS: u16 = 9579;
const JSON: &str = "Content-Type: application/json\r\n";

struct Client<'a> {
    host: &'a Host,
    facts: Facts,
}

impl Client<'_> {
    /// Notes the status and the type under `name`, and returns the body unread.
    fn open(
        &mut self,
        name: &str,
        port: u16,
        [line, headers, body]: [&str; 3],
    ) -> BufReader<TcpStream> {
        let mut stream = self.host.tcp_connect((Ipv4Addr::LOCALHOST, port));
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let head = format!("Host: localhost:{port}\r\n{headers}Content-Length: {}", body.len());
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut reader = BufReader::new(stream);
        let mut head = reader.by_ref().lines().map(|line| line.unwrap().to_lowercase());
        self.facts.add(name, "status", &head.next().expect("an answer")[9..12]);
        for header in head.take_while(|line| !line.is_empty()) {
            if let Some(kind) = header.strip_prefix("content-type: ") {
                self.facts.add(name, "type", kind.split(';').next().unwrap());
            }
        }
        reader
    }

    fn call(&mut self, name: &str, port: u16, request: [&str; 3]) -> String {
        let body = std::io::read_to_string(self.open(name, port, request)).unwrap();
        if let Ok(document) = serde_json::from_str(&body) {
            self.facts.add_json(name, &document);
        }
        body
    }

    fn get(&mut self, path: &str, query: &str) -> String {
        self.call(&format!("ui GET {path}"), UI, [&format!("GET {path}{query}"), "", ""])
    }

    fn post(&mut self, path: &str, body: &Value) {
        let line = format!("POST {path}");
        let answer = self.call(&format!("ui {line}"), UI, [&line, JSON, &body.to_string()]);
        assert!(!answer.starts_with(r#"{"error""#), "{line} {body}: {answer}");
    }

    /// Runs a job to its end, and returns its id in the history.
    fn job(&mut self, job: &Value) -> String {
        self.post("/api/start", job);
        let (mut event, began) = (String::new(), Instant::now());
        for line in self.open("ui GET /api/events", UI, ["GET /api/events", "", ""]).lines() {
            assert!(began.elapsed() < TIMEOUT, "{job} did not end");
            match line.unwrap().split_once(": ") {
                Some(("event", name)) => event = name.into(),
                Some(("data", data)) => {
                    let data: Value = serde_json::from_str(data).unwrap();
                    self.facts.add_json(&format!("ui event {event}"), &data);
                    if event == "done" {
                        return data["id"].as_str().unwrap_or_else(|| panic!("{data}")).into();
                    }
                }
                _ => {}
            }
        }
        panic!("the events of {job} ended early")
    }

    fn ui(&mut self) {
        self.get("/", "");
        let fields: Value = serde_json::from_str(&self.get("/api/fields", "")).unwrap();
        for (command, options) in fields.as_object().unwrap() {
            for option in options.as_array().unwrap() {
                self.facts.add("ui options", command, option["name"].as_str().unwrap());
            }
        }
        let options = [["time", "0.3"], ["rate", "5M"], ["both", ""], ["min-rate", "1k"]];
        let test = json!({"command": "test", "targets": ["127.0.0.1"], "options": options});
        self.post("/api/check", &test);
        let id = self.job(&test);
        self.job(&json!({"command": "rerun", "id": id}));
        let options = [["bytes", "64K"], ["repeat", "2"], ["vary", "streams=1,2"]];
        self.job(&json!({"command": "sweep", "targets": ["127.0.0.1"], "options": options}));
        self.post("/api/stop", &json!({}));
        self.get("/api/history", "?target=127.0.0.1&since=2020-01-01");
        self.get("/api/run", &format!("?id={id}"));
        self.get("/api/report", &format!("?id={id}"));
        self.get("/api/trend", "");
        self.get("/api/servers", "");
        self.get("/api/no-such-call", "");
        self.call("ui, not a job", UI, ["POST /api/check", JSON, "{"]);
        self.call("ui, not JSON", UI, ["POST /api/check", "", "{}"]);
        self.call("ui, another site", UI, ["GET /api/history", "Origin: null\r\n", ""]);
    }

    fn upgrade(&mut self, path: &str, protocol: &str) -> BufReader<TcpStream> {
        let headers = format!(
            "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
             Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: {protocol}\r\n"
        );
        self.open(&format!("web {path}"), WEB, [&format!("GET {path}?duration=1"), &headers, ""])
    }

    fn speed_test(&mut self) {
        const NDT7: &str = "net.measurementlab.ndt.v7";
        self.call("web /", WEB, ["GET /", "", ""]);
        self.call("web, no such page", WEB, ["GET /no-such-page", "", ""]);
        self.upgrade("/echo", "goodput.echo");
        let mut frames = self.upgrade("/ndt/v7/download", NDT7);
        let mut take = |count: u64| {
            let mut bytes = vec![0; count as usize];
            frames.read_exact(&mut bytes).expect("a measurement with the key Goodput");
            bytes
        };
        loop {
            let head = take(2);
            let number = |bytes: Vec<u8>| bytes.iter().fold(0, |n, byte| n << 8 | u64::from(*byte));
            let length = match head[1] {
                126 => number(take(2)),
                127 => number(take(8)),
                short => short.into(),
            };
            let (payload, is_text) = (take(length), head[0] == 0x81);
            if is_text {
                let measurement: Value = serde_json::from_slice(&payload).unwrap();
                self.facts.add_json("web ndt7 measurement", &measurement);
                if measurement.get("Goodput").is_some() {
                    break;
                }
            }
        }
        self.upgrade("/ndt/v7/upload", NDT7);
    }

    fn metrics(&mut self) {
        let token = format!("Authorization: Bearer {TOKEN}\r\n");
        self.call("/probe without a token", METRICS, ["GET /probe?target=127.0.0.1", "", ""]);
        for (name, query) in [
            ("/probe", "?target=127.0.0.1&plan=tcp"),
            ("/probe", "?target=127.0.0.1&module=udp"),
            ("/metrics", ""),
        ] {
            let text = self.call(name, METRICS, [&format!("GET {name}{query}"), &token, ""]);
            // Whether there is a warning depends on the machine's load.
            for line in text.lines().filter(|line| !line.contains("goodput_probe_warning")) {
                if let Some(declared) = line.strip_prefix("# TYPE ") {
                    self.facts.add(name, "metrics", declared.replace(' ', ":"));
                } else if let Some((metric, labels)) = line.split_once('{') {
                    for label in labels.split('}').next().unwrap().split(',') {
                        let label = if label.starts_with("version=") { "version" } else { label };
                        self.facts.add(name, metric, label);
                    }
                }
            }
        }
    }
}

pub fn observe(goodput: &Goodput) -> Facts {
    let lab = Lab::new("routers = 0");
    let plans = "--probe-plan tcp:rate=5M,time=1 --probe-plan udp:udp,time=0.5";
    let flags = format!("--web --metrics --announce --allow-target 127.0.0.1 {plans}");
    let _server = serve(goodput, &lab, &flags);
    let ui = goodput.on(&lab.server).spawn("ui");
    ui.wait_for_line("http://");
    let mut client = Client { host: &lab.server, facts: Facts::default() };
    client.ui();
    client.metrics();
    client.speed_test();
    client.facts
}

#[test]
fn every_route_still_answers_with_its_names() {
    observe(&lab::goodput!()).assert_covers("routes.txt");
}
