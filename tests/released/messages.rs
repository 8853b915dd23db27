//! What two goodputs add to each protocol. `messages.jsonl` holds a release's bytes, which this
//! build must read; `message_names.txt` holds their names, which this build must still send.

use crate::{
    documents::TOKEN,
    facts::{self, Facts},
    history::first_difference,
    proxy::{Capture, capture},
    read, releases,
};
use lab::{Goodput, Process, Signal};
use model::Role;
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{Shutdown, TcpStream},
    path::Path,
};
use wire::iperf3::{Machine, Message, extension::StreamHello};

const SIDES: [&str; 2] = ["client", "server"];
const COOKIE_BYTES: usize = 37;
/// iperf2's header as far as goodput's version, which marks the extension.
const IPERF2_HEADER_BYTES: usize = 44;

fn conversations(goodput: &Goodput) -> Vec<(&'static str, Capture)> {
    let token = goodput.folder().join("token");
    fs::write(&token, TOKEN).unwrap();
    let relays =
        format!("--max-streams 4 --allow-target 127.0.0.1 --token-file {}", token.display());
    let (server, queue) = (goodput.serve(&relays), goodput.serve("--queue"));
    let start = |line: &str, port: u16| {
        let line = format!(
            "test {} --no-save --json-stream",
            line.replace("PROXY", &format!("127.0.0.1:{port}"))
        );
        Process::spawn(goodput.command(line).env("GOODPUT_TOKEN", TOKEN))
    };
    let whole = |port, line: &str, code| {
        capture(port, |port| drop(start(line, port).wait().expect_code(code)))
    };
    let running = |port| {
        let client = start("PROXY --time 60 --rate 1M --interval 100ms", port);
        client.wait_for_line(r#""event":"interval""#);
        client
    };
    let queued = |port, line: &str| {
        capture(port, |port| {
            let (first, second) = (running(queue.port), start(line, port));
            second.wait_for_line(r#""event":"queued""#);
            first.stop(Signal::Interrupt);
            second.wait().success();
        })
    };
    let relayed =
        format!("127.0.0.1:{} --from PROXY --time 2.2 --rate 1M --interval 2s", queue.port);
    let nuttcp = format!("nuttcp://PROXY --bytes 64K --data-port {}", lab::free_port());
    vec![
        ("iperf3 tcp", whole(server.port, "PROXY --duplex --time 0.5 --omit 0.1 --rate 5M", 0)),
        ("iperf3 udp up", whole(server.port, "PROXY --udp --time 0.5", 0)),
        ("iperf3 udp down", whole(server.port, "PROXY --udp --down --time 0.5", 0)),
        (
            "iperf3 fast paths",
            capture(server.port, |port| {
                let line = format!("iperf3 -c 127.0.0.1 -p {port} -n 1K -Z --skip-rx-copy");
                goodput.run(line).success();
            }),
        ),
        ("iperf3 refused", whole(server.port, "PROXY --streams 5", 1)),
        (
            "iperf3 stopped",
            capture(server.port, |port| drop(running(port).stop(Signal::Interrupt))),
        ),
        ("iperf3 queued", queued(queue.port, "PROXY --bytes 1K --exclusive")),
        ("iperf3 relayed", whole(server.port, &relayed, 0)),
        ("nuttcp", queued(queue.nuttcp_port, &nuttcp)),
        ("iperf2", whole(server.iperf2_port, "iperf2://PROXY --bytes 1K", 0)),
    ]
}

/// Splits one side of an iperf3 control connection, without the product's help.
fn frames(mut bytes: &[u8]) -> Vec<Value> {
    let mut frames = Vec::new();
    while let Some(&first) = bytes.first() {
        let (kind, framed) = match first {
            b'G' => ("note", &bytes[1..]),
            0 => ("frame", bytes),
            _ => {
                frames.push(json!({"state": first}));
                bytes = &bytes[1..];
                continue;
            }
        };
        let (length, rest) = framed.split_first_chunk().unwrap();
        let (text, rest) = rest.split_at(u32::from_be_bytes(*length) as usize);
        frames.push(json!({kind: serde_json::from_slice::<Value>(text).unwrap()}));
        bytes = rest;
    }
    frames
}

fn bytes_of(message: &Value) -> Vec<u8> {
    let framed = |prefix: &[u8], value: &Value| {
        let text = value.to_string();
        [prefix, &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
    };
    let (kind, value) = message.as_object().unwrap().iter().next().unwrap();
    match kind.as_str() {
        "state" => vec![value.as_u64().unwrap() as u8],
        "note" => framed(b"G", value),
        "frame" => framed(b"", value),
        "line" => format!("{}\n", value.as_str().unwrap()).into(),
        _ => serde_json::from_value(value.clone()).unwrap(),
    }
}

fn messages(case: &str, side: usize, capture: &Capture) -> Vec<Value> {
    let bytes = &capture.tcp[side];
    match case {
        "nuttcp" => {
            String::from_utf8_lossy(bytes).lines().map(|line| json!({"line": line})).collect()
        }
        "iperf2" => {
            Vec::from_iter((side == 0).then(|| json!({"bytes": bytes[..IPERF2_HEADER_BYTES]})))
        }
        _ => {
            let control = &bytes[[COOKIE_BYTES, 0][side]..];
            let mut messages = frames(control);
            assert!(messages.iter().flat_map(bytes_of).eq(control.iter().copied()), "{case}");
            let datagram = &capture.udp[side];
            messages.extend((!datagram.is_empty()).then(|| json!({"datagram": datagram})));
            messages
        }
    }
}

fn names(goodput: &Goodput) -> Facts {
    let mut facts = Facts::default();
    for (case, capture) in conversations(goodput) {
        for (side, sender) in SIDES.iter().enumerate() {
            let subject = format!("{} {sender}", case.split(' ').next().unwrap());
            for message in messages(case, side, &capture) {
                let (kind, value) = message.as_object().unwrap().iter().next().unwrap();
                match kind.as_str() {
                    "note" => facts.add_json(&format!("{subject} {}", value["note"]), value),
                    "frame" if value["streams"].is_array() => {
                        facts.add_json(&format!("{subject} results"), value)
                    }
                    "frame" => facts.add_json(&format!("{subject} parameters"), value),
                    "line" => {
                        let line = value.as_str().unwrap().replace(" = ", "=");
                        let words = line.split(' ').filter(|word| {
                            word.contains('=') || ["OK", "QUEUED", "goodput"].contains(word)
                        });
                        words.for_each(|word| {
                            facts.add(&subject, "words", word.split('=').next().unwrap())
                        });
                    }
                    "datagram" => {
                        let bytes = bytes_of(&message);
                        facts.add(
                            &subject,
                            "first datagram",
                            bytes[..bytes.len().min(8)].escape_ascii(),
                        );
                        facts.add(&subject, "first datagram's length", bytes.len());
                    }
                    "bytes" => facts.add(
                        &subject,
                        "version",
                        format!("{:02x?}", &bytes_of(&message)[36..]),
                    ),
                    _ => facts.add(&subject, "states", value),
                }
            }
        }
    }
    facts
}

pub fn record(goodput: &Goodput, folder: &Path) {
    let host = lab::run(&mut lab::command("uname -n")).success().stdout;
    let mut text = String::new();
    for (case, capture) in conversations(goodput) {
        for (side, sender) in SIDES.iter().enumerate() {
            for message in messages(case, side, &capture) {
                text += &format!("{}\n", json!([case, sender, message]));
            }
        }
    }
    let text = text.replace(&format!(r#""source":"{}""#, host.trim()), r#""source":"client""#);
    fs::write(folder.join("messages.jsonl"), text).unwrap();
    facts::record(folder, "message_names.txt", || names(goodput));
}

fn recorded(release: &Path) -> Vec<(String, String, Value)> {
    read(release, "messages.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn this_build_sends_every_released_name() {
    names(&lab::goodput!()).assert_covers("message_names.txt");
}

#[test]
fn released_iperf3_messages_decode_and_encode_again_whole() {
    for release in releases() {
        let all = recorded(&release);
        let sides = all.chunk_by(|a, b| (&a.0, &a.1) == (&b.0, &b.1));
        for side in sides.filter(|side| side[0].0.starts_with("iperf3")) {
            let reader = if side[0].1 == "client" { Role::Server } else { Role::Client };
            let mut machine = Machine::new(reader, 1 << 20);
            for (case, sender, message) in side {
                let bytes = bytes_of(message);
                if message["datagram"].is_null() {
                    machine.feed(&bytes);
                    let decoded: Message = machine.next_message().unwrap().expect("a message");
                    let difference = first_difference(message, &frames(&decoded.encode())[0], true);
                    assert_eq!(difference, None, "{case}, from the {sender}: {message}");
                } else if sender == "client" {
                    assert_eq!(StreamHello::parse(&bytes).expect("a hello").encode(), bytes);
                }
            }
        }
    }
}

#[test]
fn the_server_recognises_a_released_nuttcp_or_iperf2_client() {
    for release in releases() {
        let (all, lab) = (recorded(&release), lab::Lab::new("routers = 0"));
        let server = lab::goodput!().on(&lab.server).serve("--json");
        let replay = |protocol: &str, count, port| -> TcpStream {
            let mut stream = lab.client.tcp_connect((lab.server.ipv4(), port));
            stream.set_read_timeout(Some(lab::TIMEOUT)).unwrap();
            let sent =
                all.iter().filter(|(case, sender, _)| case == protocol && sender == "client");
            sent.take(count)
                .for_each(|(.., message)| stream.write_all(&bytes_of(message)).unwrap());
            stream
        };
        let mut iperf2 = replay("iperf2", 1, server.iperf2_port);
        iperf2.write_all(&[0; 1024 - IPERF2_HEADER_BYTES]).unwrap();
        iperf2.shutdown(Shutdown::Write).unwrap();
        let run: Value = serde_json::from_str(&server.wait_for_line(r#"{"schema""#)).unwrap();
        assert_eq!(run["client"]["program"], "goodput", "{run}");

        // The greeting and the parameters.
        let mut answers = BufReader::new(replay("nuttcp", 2, server.nuttcp_port)).lines();
        let verdict = answers.nth(1).unwrap().unwrap();
        assert!(verdict.starts_with("OK") && verdict.ends_with(" goodput"), "{verdict}");
    }
}
