//! A release's history opens whole: `history.sql` is its dump, and `history_answers.jsonl` holds
//! what that release printed for it.

use crate::{documents::serve, read, releases};
use lab::{
    Goodput, Lab, Process, Signal,
    file_servers::{FileServer, SCHEMES},
};
use serde_json::{Value, json};
use std::{fs, path::Path};

const RECORDED: &[&str] = &[
    "test SERVER --both --streams 2 --time 0.4 --rate 5M --trace --label first --tag band=5GHz",
    "test SERVER --udp --time 0.4 --max-loss 1% --label it's-\"ü\" --tag band=2GHz --tag room=a",
    "test SERVER --bytes 64K --min-rate 1T --window 64M",
    "test SERVER:9",
    "test iperf2://SERVER --bytes 64K",
    "test iperf2://SERVER --udp --bytes 16K",
    "test nuttcp://SERVER --down --bytes 64K",
    "test nuttcp://SERVER --udp --bytes 16K",
    "test SERVER --time 2 --interval 0 --repeat 3 --label repeat",
    "sweep SERVER --bytes 64K --vary streams=1,2 --repeat 2",
    "compare SERVER iperf2://SERVER --bytes 64K --repeat 2",
    "diagnose SERVER --up --time 1 --label diagnosis",
];

fn sqlite(database: &Path, script: &str) -> String {
    let mut command = lab::command("sqlite3 -bail");
    Process::spawn_with_input(command.arg(database), script).wait().success().stdout
}

fn fill(goodput: &Goodput) -> String {
    let lab = Lab::new("rate = '10M' \n queue = '300ms'");
    let (client, address) = (goodput.on(&lab.client), lab.server.ipv4().to_string());
    let saving = serve(goodput, &lab, "--save --one-off");
    client.run(format!("test {address} --bytes 64K --no-save")).success();
    saving.wait().success();
    let _server = serve(goodput, &lab, "");
    for line in RECORDED {
        assert_ne!(client.run(line.replace("SERVER", &address)).code, 2, "{line}");
    }
    let mut private = Vec::new();
    for scheme in SCHEMES {
        let files = FileServer::start(scheme, &lab.server, "");
        files.add_file("file", 1 << 16);
        lab::run(&mut files.client(&client, format!("test {}", files.url("file")))).success();
        private.push(files.root().parent().unwrap().display().to_string());
    }
    for tool in ["iperf3 -J -n 256K -c", "iperf -y C -n 256K -c"] {
        let output = lab.client.run(format!("{tool} {address}")).success().stdout;
        Process::spawn_with_input(&mut client.command("history import -"), output).wait().success();
    }
    let stopped = client.spawn(format!("test {address} --rate 1M --interval 200ms --json-stream"));
    stopped.wait_for_line(r#""event":"interval""#);
    stopped.stop(Signal::Interrupt);
    let unfinished = client.spawn(format!("test {address} --bytes 64K --repeat 2 --pause 2"));
    unfinished.wait_for_line("[1/2]");
    unfinished.stop(Signal::Interrupt);

    let header =
        "SELECT 'PRAGMA application_id=' || application_id || ';' FROM pragma_application_id;
        SELECT 'PRAGMA user_version=' || user_version || ';' FROM pragma_user_version;";
    let dump = sqlite(&goodput.history(), &format!("{header}\n.dump"));
    let host = lab::run(&mut lab::command("uname -n")).success().stdout;
    let named = |dump: String, quote| {
        dump.replace(&format!("{quote}{}{quote}", host.trim()), &format!("{quote}client{quote}"))
    };
    let dump = private.iter().fold(dump, |dump, folder| dump.replace(folder, "/srv"));
    ['"', '\''].into_iter().fold(dump, named)
}

/// The binary, with a fresh copy of a release's history.
fn restored(goodput: &Goodput, release: &Path) -> Goodput {
    let goodput = Goodput::new(goodput.binary());
    sqlite(&goodput.history(), &read(release, "history.sql"));
    goodput
}

/// What a command prints. CSV becomes an object for each row.
fn answer(goodput: &Goodput, line: &str) -> Value {
    let output = lab::run(goodput.command(line).env("TZ", "UTC")).success();
    if !line.ends_with("csv") {
        return output.json();
    }
    let file = goodput.folder().join("answer.csv");
    fs::write(&file, output.stdout).unwrap();
    let script = format!(".import --csv '{}' t\n.mode json\nSELECT * FROM t;", file.display());
    serde_json::from_str(&sqlite(Path::new(":memory:"), &script)).unwrap()
}

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

pub fn record(goodput: &Goodput, folder: &Path) {
    fs::write(folder.join("history.sql"), fill(goodput)).unwrap();
    let goodput = restored(goodput, folder);
    let studies = answer(&goodput, "history studies --json");
    let repeats = answer(&goodput, "history list --label repeat --json");
    let (runs, target) = (ids(&repeats), repeats[0]["target"].as_str().unwrap());
    let mut lines = vec![
        "history list --json".into(),
        "history list --tag band --json".into(),
        "history list --tag band=5GHz --label first --json".into(),
        "history studies --json".into(),
        "history export --format csv".into(),
        "report --format csv".into(),
        format!("history diff {} {} --json", runs[0], runs[1]),
        format!("predict {target} --size 1G --like {} --json", runs[0]),
    ];
    for id in ids(&studies) {
        lines.extend([format!("history show {id} --json"), format!("report {id} --format csv")]);
    }
    let answered = |line: &String| {
        let mut answer = answer(&goodput, line);
        // A prediction's warnings depend on today's date and this host's routes.
        if line.starts_with("predict") {
            answer.as_object_mut().unwrap().remove("warnings");
        }
        // The dump has the runs in full.
        for cell in answer.get_mut("cells").and_then(Value::as_array_mut).into_iter().flatten() {
            cell["runs"] = ids(&cell["runs"]).iter().map(|id| json!({"id": id})).collect();
        }
        format!("{}\n", json!([line, answer]))
    };
    fs::write(folder.join("history_answers.jsonl"), lines.iter().map(answered).collect::<String>())
        .unwrap();
}

/// Where `current` first lacks something of `released`. Unless `exact`, sentences may be reworded.
pub fn first_difference(released: &Value, current: &Value, exact: bool) -> Option<String> {
    let same = match (released, current) {
        (Value::Object(fields), Value::Object(others)) => {
            return fields.iter().find_map(|(name, field)| match others.get(name) {
                Some(other) => Some(format!(".{name}{}", first_difference(field, other, exact)?)),
                None => Some(format!(".{name} is missing")),
            });
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            return items.iter().zip(others).enumerate().find_map(|(index, (item, other))| {
                Some(format!("[{index}]{}", first_difference(item, other, exact)?))
            });
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * a.abs())
        }
        (Value::String(text), Value::String(_)) if !exact && text.split(' ').count() > 3 => true,
        _ => released == current,
    };
    (!same).then(|| format!(" was {released}, and is {current}"))
}

#[test]
fn every_record_is_shown_and_exported_whole() {
    for release in releases() {
        let goodput = restored(&lab::goodput!(), &release);
        let records = sqlite(&goodput.history(), "SELECT json FROM records;");
        let exported = goodput.run("history export").success().json_lines();
        assert!(!records.is_empty());
        for record in records.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let id = record["id"].as_str().unwrap();
            let shown = answer(&goodput, &format!("history show {id} --json"));
            assert_eq!(first_difference(&record, &shown, true), None, "show {id}");
            let line = exported.iter().find(|line| line["id"] == id).unwrap_or(&Value::Null);
            assert_eq!(first_difference(&record, line, true), None, "export {id}");
            assert!(!goodput.run(format!("history show {id}")).success().stdout.is_empty());
        }
    }
}

#[test]
fn lists_studies_reports_and_predictions_give_the_recorded_values() {
    for release in releases() {
        let goodput = restored(&lab::goodput!(), &release);
        for line in read(&release, "history_answers.jsonl").lines() {
            let (line, released): (String, Value) = serde_json::from_str(line).unwrap();
            let mut current = answer(&goodput, &line);
            // A diff's changes are named, and like fields they may become more.
            if let Some(changes) = current.get_mut("changes").and_then(Value::as_array_mut) {
                let known = released["changes"].as_array().unwrap();
                changes.retain(|change| known.iter().any(|one| one["name"] == change["name"]));
            }
            assert_eq!(first_difference(&released, &current, false), None, "{line}");
        }
        assert!(goodput.run("report --format html").success().stdout.contains("<svg"));
    }
}

#[test]
fn an_unfinished_study_resumes_and_a_stored_run_repeats() {
    for release in releases() {
        let (goodput, lab) = (restored(&lab::goodput!(), &release), Lab::new(""));
        let (_server, client) = (serve(&goodput, &lab, ""), goodput.on(&lab.client));
        let studies = answer(&client, "history studies --json");
        let id = ids(&studies)[0];
        let before = answer(&client, &format!("history show {id} --json"));
        let after = answer(&client, &format!("test --resume {id} --json"));
        assert_eq!([&before["cut_short"], &after["cut_short"]], [true, false]);
        let [before, after] = [&before, &after].map(|study| ids(&study["cells"][0]["runs"]));
        assert_eq!((before.len(), after.len(), after[0]), (1, 2, before[0]));
        let again = answer(&client, &format!("history rerun {} --json", before[0]));
        assert_eq!(again["up"]["received_bytes"], 65536);
    }
}
