//! The exit code of each kind of command line, and the names and types in the JSON that it prints.

use crate::facts::Facts;
use lab::{Goodput, Lab, Process, Signal, file_servers::FileServer};
use model::Scheme;
use serde_json::Value;

/// Each group has a lab, a server and a history of its own. A case is the name of a document and
/// a command line. Recordings refer to both, so cases are only added.
const GROUPS: [&[(&str, &str)]; 6] = [
    &[
        ("test", "test SERVER --both --time 0.5 --interval 100ms --rate 5M --trace --json"),
        (
            "test",
            "test SERVER --udp --duplex --time 0.5 --max-loss 100% --label a --tag k=v --json",
        ),
        ("test", "test SERVER --bytes 64K --min-rate 1T --json"),
        ("test, failed", "test SERVER:9 --json"),
        ("test, wrong usage", "test SERVER --streams 0 --json"),
        ("test, events", "test SERVER --time 0.5 --interval 100ms --rate 5M --json-stream"),
        ("trace", "trace SERVER --probes 1 --no-names --json"),
    ],
    &[
        ("test iperf2", "test iperf2://SERVER --both --time 0.5 --rate 5M --json"),
        ("test iperf2", "test iperf2://SERVER --udp --time 0.5 --json"),
        ("test nuttcp", "test nuttcp://SERVER --both --time 0.5 --rate 5M --json"),
        ("test nuttcp", "test nuttcp://SERVER --udp --time 0.5 --json"),
        ("test http", "test FILE --json"),
        ("discover", "discover --json"),
    ],
    &[
        ("repeat", "test SERVER --bytes 64K --repeat 3 --json"),
        ("sweep", "sweep SERVER --bytes 64K --vary streams=1,2 --repeat 2 --json"),
        ("compare", "compare SERVER iperf2://SERVER --bytes 64K --repeat 2 --json"),
        ("history rerun", "history rerun RUN --json"),
        ("history export", "history export RUN --output runs.jsonl --json"),
        ("history import", "history import runs.jsonl --json"),
        ("history delete", "history delete RUN --json"),
        ("history path", "history path --json"),
        ("history, failed", "history show zzzzzzzzzzzz --json"),
        ("selftest", "selftest --time 0.1 --json"),
    ],
    &[
        ("iperf3", "iperf3 -c SERVER -t 0.5 -b 5M -J --get-server-output"),
        ("iperf3 -u", "iperf3 -c SERVER -t 0.5 -u -J"),
        ("iperf3 --bidir", "iperf3 -c SERVER -t 0.5 -b 5M --bidir -J"),
        ("iperf3, events", "-c SERVER -t 0.5 -b 5M -R --json-stream"),
        ("iperf3, failed", "iperf3 -c SERVER -p 9 -J"),
        ("", "iperf3 --no-such-flag"),
        ("", "iperf -c SERVER -n 64K"),
        ("", "iperf2 -c SERVER -p 9"),
        ("", "iperf --no-such-flag"),
        ("", "nuttcp -n1 SERVER"),
        ("", "nuttcp -P9 SERVER"),
        ("", "nuttcp --no-such-flag"),
        ("", "no-such-command"),
        ("", "completions bash"),
        ("", "man test"),
    ],
    &[("diagnose", "diagnose SERVER --up --time 1 --json-stream")],
    &[("capacity", "capacity SERVER --max-rate 1M --step-time 0.3 --json-stream")],
];

/// The schema that each of those documents must fit.
pub const SCHEMAS: [(&str, &str); 18] = [
    ("test", "Run"),
    ("test iperf2", "Run"),
    ("test nuttcp", "Run"),
    ("test http", "Run"),
    ("test, failed", "Run"),
    ("serve", "Run"),
    ("test, events", "RunEvent"),
    ("trace", "Trace"),
    ("discover", "Discovery"),
    ("repeat", "Series"),
    ("sweep", "Series"),
    ("history import", "ImportSummary"),
    ("history delete", "Deleted"),
    ("history path", "HistoryPath"),
    ("history, failed", "Failure"),
    ("selftest", "Selftest"),
    ("diagnose", "DiagnosisEvent"),
    ("capacity", "CapacityEvent"),
];

/// Each kind of event is a document of its own.
fn add_documents(facts: &mut Facts, name: &str, output: &str) {
    let mut documents = Vec::new();
    for document in serde_json::Deserializer::from_str(output).into_iter::<Value>() {
        let document = document.unwrap_or_else(|error| panic!("{name}: {error}: {output}"));
        match document["event"].as_str() {
            Some(event) => facts.add_json(&format!("{name}: {event}"), &document),
            None => facts.add_json(name, &document),
        }
        documents.push(document);
    }
    for (_, schema) in SCHEMAS.iter().filter(|(own, _)| *own == name) {
        crate::schema::assert_fit(schema, &documents);
    }
}

/// `goodput serve` on its default ports, which are free in a lab.
pub fn serve(goodput: &Goodput, lab: &Lab, flags: &str) -> Process {
    let server = Process::spawn(
        goodput.on(&lab.server).command(format!("serve {flags}")).env("GOODPUT_TOKEN", TOKEN),
    );
    server.wait_for_line("5201");
    server
}

pub const TOKEN: &str = "correct-horse";

fn observe_group(goodput: &Goodput, cases: &[(&str, &str)]) -> Facts {
    // `discover` needs both hosts on one network, and `trace` a router between them.
    let discovers = cases.iter().any(|(name, _)| *name == "discover");
    let lab = Lab::new(if discovers { "routers = 0" } else { "rate = '10M' \n queue = '20ms'" });
    let server = serve(goodput, &lab, "--json --announce --web");
    let files = discovers.then(|| FileServer::start(Scheme::Http, &lab.server, ""));
    let file = files.as_ref().map_or(String::new(), |files| {
        files.add_file("file", 1 << 20);
        files.url("file")
    });
    let (client, mut facts) = (goodput.on(&lab.client), Facts::default());
    for (name, case) in cases {
        let mut line =
            case.replace("SERVER", &lab.server.ipv4().to_string()).replace("FILE", &file);
        if line.contains("RUN") {
            let runs = client.run("history list --json").success().json();
            line = line.replace("RUN", runs[0]["id"].as_str().unwrap());
        }
        let output = lab::run(client.command(line).current_dir(client.folder()));
        facts.add("exit code", case, output.code);
        if !name.is_empty() {
            add_documents(&mut facts, name, &output.stdout);
        }
    }
    let log = server.stop(Signal::Interrupt);
    facts.add("exit code", "serve, interrupted", log.code);
    add_documents(&mut facts, "serve", &log.stdout);
    facts
}

/// A client that waits in the queue, an interrupted one, and the drop-in's server.
fn observe_concurrent(goodput: &Goodput) -> Facts {
    let (server, mut facts) = (goodput.serve("--queue"), Facts::default());
    let test = format!("test 127.0.0.1:{} --json-stream --rate 1M", server.port);
    let first = goodput.spawn(format!("{test} --time 60 --interval 100ms"));
    first.wait_for_line(r#""event":"interval""#);
    let second = goodput.spawn(format!("{test} --bytes 1K"));
    add_documents(&mut facts, "test, events", &second.wait_for_line(r#""event":"queued""#));
    facts.add("exit code", "test, interrupted", first.stop(Signal::Interrupt).code);
    facts.add("exit code", "test, queued", second.wait().code);

    let (link, port) = (goodput.folder().join("iperf3"), lab::free_port());
    std::os::unix::fs::symlink(goodput.binary(), &link).unwrap();
    let server = Goodput::new(link).spawn(format!("-s -1 -J -B 127.0.0.1 -p {port}"));
    server.wait_for_tcp(port);
    goodput.run(format!("iperf3 -c 127.0.0.1 -p {port} -t 0.3 -b 5M")).success();
    add_documents(&mut facts, "iperf3 -s", &server.wait().success().stdout);
    facts
}

pub fn observe(goodput: &Goodput) -> Facts {
    std::thread::scope(|scope| {
        let groups = GROUPS
            .map(|cases| scope.spawn(|| observe_group(&Goodput::new(goodput.binary()), cases)));
        let mut facts = observe_concurrent(goodput);
        groups.into_iter().for_each(|group| facts.extend(group.join().unwrap()));
        facts
    })
}

#[test]
fn exit_codes_stay_and_json_names_only_grow() {
    observe(&lab::goodput!()).assert_covers("documents.txt");
}
