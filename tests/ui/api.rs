use crate::support::{JSON, Ui};
use lab::{Goodput, Lab, Process, Signal, free_port, free_ports};
use serde_json::json;
use std::fs;

#[test]
fn another_site_can_neither_start_a_test_nor_read_the_history() {
    let ui = Ui::start();
    let job = json!({"command": "test", "targets": [format!("127.0.0.1:{}", free_port())]});
    for header in [
        "Origin: http://other.example\r\n",
        "Origin: null\r\n",
        "Origin: http://127.0.0.1:1\r\n",
        "Sec-Fetch-Site: same-site\r\n",
        "Host: other.example\r\n",
        "Host: localhost.other.example\r\n",
    ] {
        for line in ["POST /api/start", "GET /api/history", "GET /api/events", "GET /api/trend"] {
            let (status, _) = ui.ask(line, &format!("{header}{JSON}"), &job.to_string());
            assert_eq!(status, 403, "{line} with {header}");
        }
    }
    assert_eq!(ui.ask("POST /api/start", "Content-Type: text/plain\r\n", &job.to_string()).0, 415);
    let tunnel = "Host: localhost:9\r\nOrigin: http://localhost:9\r\n";
    assert_eq!(ui.ask("GET /api/history", tunnel, ""), (200, r#"{"runs":[],"matching":0}"#.into()));
}

#[test]
fn off_loopback_the_token_is_needed() {
    let lab = Lab::new("");
    let ui = Ui::start_on(&lab.client, &format!("--bind {}", lab.client.ipv4()));
    let (_, token) = ui.link.split_once("?token=").unwrap();
    let status =
        |query: &str, headers: &str| ui.ask(&format!("GET /api/history{query}"), headers, "").0;
    assert_eq!(
        [status("", ""), status("?token=", ""), status("", "Host: localhost\r\n")],
        [403; 3]
    );
    assert_eq!(status(&format!("?token={token}"), ""), 200);
    assert_eq!(status("", &format!("Authorization: Bearer {token}\r\n")), 200);
}

#[test]
fn the_shown_line_means_the_same_to_a_shell() {
    let (ui, label) = (Ui::start(), "-it's $HOME; `id` \"*\" é");
    let target = format!("127.0.0.1:{}", free_port());
    let job = json!({"command": "test", "targets": [target], "options": [["label", label], ["down", ""]]});
    let line = ui.post("check", job).1["line"].as_str().unwrap().to_owned();
    let script = format!("goodput() {{ \"$0\" \"$@\" --json --no-save; }}; {line}");
    let run = lab::run(lab::command("sh -c").arg(script).arg(ui.goodput.binary())).json();
    assert_eq!((&run["label"], &run["plan"]["direction"]), (&json!(label), &json!("down")));
}

#[test]
fn a_bad_form_is_refused_in_words() {
    let ui = Ui::start();
    for (command, targets, option, words) in [
        ("test", vec!["localhost"], ["streams", "0"], "--streams: 0 is not from 1 to 128"),
        ("test", vec!["localhost"], ["udp", "no"], "takes no value"),
        ("test", vec!["--help"], ["udp", ""], "not a host name"),
        ("test", vec![], ["udp", ""], "give one target"),
        ("test", vec!["http://localhost/"], ["output", "file"], "offers no --output"),
        ("test", vec!["sftp://localhost"], ["ssh-option", "A=b"], "offers no --ssh-option"),
        ("test", vec!["localhost"], ["help", ""], "offers no --help"),
        ("sweep", vec!["localhost"], ["time", "1"], "--vary"),
        ("sweep", vec!["http://localhost/"], ["vary", "output=a,b"], "local data file"),
        ("compare", vec!["localhost"], ["time", "1"], "two or more"),
        ("diagnose", vec!["localhost"], ["streams", "2"], "offers no --streams"),
        ("history", vec![], ["udp", ""], "the command must be"),
    ] {
        let job = json!({"command": command, "targets": targets, "options": [option]});
        let (status, answer) = ui.post("check", job);
        assert!(
            status == 400 && answer["error"].as_str().unwrap().contains(words),
            "{words}: {answer}"
        );
    }
    assert!(ui.get("history?since=someday")["error"].as_str().unwrap().contains("someday"));
}

#[test]
fn no_password_is_echoed_or_stored() {
    let ui = Ui::start();
    let target = format!("ftp://me:sesame@127.0.0.1:{}/big", free_port());
    let (status, answer) =
        ui.post("start", json!({"command": "test", "targets": [target], "password": "sesame"}));
    assert_eq!(status, 200, "{answer}");
    assert!(ui.ending()["error"].is_string());
    let stored = ui.goodput.run("history export").success().stdout;
    assert!(stored.contains("ftp://me@"), "{stored}");
    let all = format!("{answer} {:?} {stored}", ui.events_until("\"stopped\":"));
    assert!(!all.contains("sesame"), "{all}");
}

#[test]
fn as_server_it_shows_a_real_clients_test_and_runs_nothing_else() {
    let (ui, port) = (Ui::start(), free_ports(3));
    let [iperf3, iperf2, nuttcp] = [0, 1, 2].map(|step| (port + step).to_string());
    let options = [
        ["bind", "127.0.0.1"],
        ["port", &iperf3],
        ["iperf2-port", &iperf2],
        ["nuttcp-port", &nuttcp],
    ];
    let job = json!({"command": "serve", "options": options});
    assert_eq!(ui.post("start", job.clone()).0, 200);
    ui.events_until("Listening for nuttcp");
    assert_eq!(ui.post("start", job).0, 409);
    lab::run(&mut lab::command(format!("iperf3 -c 127.0.0.1 -p {port} -R -n 256K"))).success();
    let (_, result) = ui.events_until("result").pop().unwrap();
    assert!(result["down"]["sent_bytes"].as_u64().unwrap() >= 256 * 1024, "{result}");
    ui.post("stop", json!({}));
    assert_eq!(ui.ending(), json!({"id": null, "error": null, "stopped": true}));
}

#[test]
fn a_diagnosis_is_run_and_reported() {
    let lab = Lab::new("rate = '20M'");
    let ui = Ui::start_on(&lab.client, "");
    let server = ui.goodput.on(&lab.server).serve("");
    let target = format!("{}:{}", lab.server.ipv4(), server.port);
    let options = [["up", ""], ["time", "1"], ["no-udp", ""]];
    assert_eq!(
        ui.post("start", json!({"command": "diagnose", "targets": [target], "options": options})).0,
        200
    );
    let ending = ui.ending();
    let id = ending["id"].as_str().unwrap_or_else(|| panic!("{ending}"));
    assert!(ui.ask(&format!("GET /api/report?id={id}"), "", "").1.contains("Evidence: "));
}

#[test]
fn ending_the_program_keeps_the_running_test() {
    let ui = Ui::start();
    let server = ui.goodput.serve("");
    let options = [["time", "0"], ["rate", "5M"], ["interval", "100ms"]];
    let targets = [format!("127.0.0.1:{}", server.port)];
    ui.post("start", json!({"command": "test", "targets": targets, "options": options}));
    ui.events_until("\"omitted\"");
    ui.process.stop(Signal::Interrupt).success();
    assert_eq!(ui.goodput.run("history list --json").json().as_array().unwrap().len(), 1);
}

#[test]
fn a_login_takes_its_password_from_the_form() {
    let ui = Ui::start();
    let options = [["username", "me"], ["server-key", "public.pem"]];
    let mut job = json!({"command": "test", "targets": ["localhost"], "options": options});
    let (_, refusal) = ui.post("check", job.clone());
    assert!(refusal["error"].as_str().unwrap().contains("needs the password"), "{refusal}");
    job["password"] = "sesame".into();
    let (status, answer) = ui.post("check", job);
    assert!(status == 200 && !answer.to_string().contains("sesame"), "{answer}");
}

#[cfg(feature = "agentless")]
#[test]
fn a_file_server_gets_the_forms_password_and_no_other() {
    use lab::file_servers::{FileServer, PASSWORD, USER, Vsftpd};
    use model::Scheme;
    let host = lab::Host::local();
    for (scheme, config, name, user, refusal) in [
        (Scheme::Http, "", "private/file", USER, "HTTP 401"),
        (Scheme::Ftp, Vsftpd::NEEDS_PASSWORD, "file", "ftp", "cannot log in"),
    ] {
        let server = FileServer::start(scheme, &host, config);
        server.add_file("file", 1000);
        let netrc = tempfile::NamedTempFile::new().unwrap();
        let entry = format!("login {user} password {PASSWORD}");
        fs::write(&netrc, format!("machine 127.0.0.1 {entry}\ndefault {entry}\n")).unwrap();
        let environment =
            [("GOODPUT_PASSWORD", PASSWORD), ("NETRC", netrc.path().to_str().unwrap())];
        let ui = Ui::start_with(&host, "", &environment);
        let error_of = |url: &str, password: Option<&str>| {
            let job = json!({"command": "test", "targets": [url], "password": password});
            let (status, answer) = ui.post("start", job);
            let outcome = if status == 200 { ui.ending() } else { answer };
            outcome["error"].as_str().map(String::from)
        };
        let anonymous = server.url(name);
        let as_user = anonymous.replace("://", &format!("://{user}@"));
        for (url, password, words) in [
            (&anonymous, None, refusal),
            (&as_user, None, "needs the password"),
            (&as_user, Some("wrong"), refusal),
        ] {
            let error = error_of(url, password).unwrap_or_default();
            assert!(error.contains(words), "{url} with {password:?}: {error}");
        }
        assert_eq!(error_of(&as_user, Some(PASSWORD)), None);
        assert!(!ui.goodput.run("history export").success().stdout.contains(PASSWORD));
    }
}

#[test]
fn open_hands_the_link_to_the_systems_opener_or_says_that_there_is_none() {
    let goodput = Goodput::new(env!("CARGO_BIN_EXE_goodput"));
    let start =
        || Process::spawn(goodput.command("ui --port 0 --open").env("PATH", goodput.folder()));
    let ui = start();
    ui.wait_for("the warning", || {
        ui.stderr().contains("xdg-open is not on the PATH").then_some(())
    });

    let (opener, opened) = (goodput.folder().join("xdg-open"), goodput.folder().join("opened"));
    let script = format!("#!/bin/sh\necho \"$1\" >{}\n", opened.display());
    // Written by another process, since a file that this one has open cannot be run.
    Process::spawn_with_input(lab::command("install /dev/stdin").arg(opener), script)
        .wait()
        .success();
    let ui = start();
    let link = ui.wait_for("the link", || {
        fs::read_to_string(&opened).ok().filter(|text| text.ends_with('\n'))
    });
    assert!(link.starts_with("http://127.0.0.1:"), "{link}");
    ui.wait_for_line(link.trim());
}
