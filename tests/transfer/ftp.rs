//! FTP: where passwords come from, IPv6, and servers that allow less.

use crate::support::{FILE_BYTES, Rig, bytes, failed, measured, warning};
use lab::file_servers::{PASSWORD, Vsftpd};
use model::{
    Scheme,
    diagnosis::{Diagnosis, Purpose},
};
use std::{fs, io::Write, process::Command};

const USER: &str = "ftp";

#[test]
fn a_password_comes_from_the_url_the_environment_or_netrc_and_is_never_shown() {
    let rig = Rig::new(Scheme::Ftps, Vsftpd::NEEDS_PASSWORD);
    let anonymous = rig.server.url("file");
    let as_user = |login: &str| anonymous.replace("://", &format!("://{login}@"));
    let netrc = rig.local_path("netrc");
    fs::write(&netrc, format!("machine 127.0.0.1\r\nlogin {USER}\r\npassword {PASSWORD}\r\n"))
        .unwrap();
    for output in [
        rig.test_url(&as_user(&format!("{USER}:{PASSWORD}")), ""),
        lab::run(rig.command(&as_user(USER), "").env("GOODPUT_PASSWORD", PASSWORD)),
        lab::run(rig.command(&anonymous, "").env("NETRC", &netrc)),
    ] {
        assert!(!output.stdout.contains(PASSWORD) && !output.stderr.contains(PASSWORD));
        assert_eq!(bytes(&measured(output)), FILE_BYTES);
    }
    let history = fs::read(rig.goodput.history()).unwrap_or_default();
    assert!(!String::from_utf8_lossy(&history).contains(PASSWORD));

    failed(rig.test_url(&anonymous, ""), "name an account");
    failed(rig.test_url(&as_user(USER), ""), "GOODPUT_PASSWORD");
    failed(rig.test_url(&as_user(&format!("{USER}:wrong")), ""), "Login incorrect");
    failed(rig.test_url(&as_user(&format!("{USER}:x%0D%0ADELE%20file")), ""), "line break");
}

#[test]
fn a_terminal_is_asked_for_the_password() {
    let rig = Rig::new(Scheme::Ftp, Vsftpd::NEEDS_PASSWORD);
    let url = rig.server.url("file").replace("://", &format!("://{USER}@"));
    let line = format!("{} test {url} --both --bytes 1K", rig.goodput.binary().display());
    let (process, mut keyboard) = rig.in_terminal(&line);
    process.wait_for("the prompt", || process.stdout().find("Password for"));
    writeln!(keyboard, "{PASSWORD}").unwrap();
    assert_eq!(process.wait().success().stdout.matches("Password for").count(), 1);
}

#[test]
fn a_sweep_asks_once_for_the_password() {
    let rig = Rig::new(Scheme::Ftp, Vsftpd::NEEDS_PASSWORD);
    let url = rig.server.url("file").replace("://", &format!("://{USER}@"));
    let goodput = rig.goodput.binary().display();
    let (process, mut keyboard) =
        rig.in_terminal(&format!("{goodput} sweep {url} --vary streams=1,2 --repeat 2"));
    process.wait_for("the prompt", || process.stdout().find("Password for"));
    writeln!(keyboard, "{PASSWORD}").unwrap();
    assert_eq!(process.wait().success().stdout.matches("Password for").count(), 1);
}

#[test]
fn a_rerun_a_diagnosis_and_the_library_find_the_password_too() {
    // The library reads this process's environment, so a copy of the test plays its caller.
    if let Ok(url) = std::env::var("LIBRARY_TARGET") {
        let result = goodput::Test::new(&url).unwrap().run().unwrap();
        return println!("error: {:?}", result.error());
    }
    let rig = Rig::new(Scheme::Ftp, Vsftpd::NEEDS_PASSWORD);
    let url = rig.server.url("file").replace("://", &format!("://{USER}@"));
    let with_password = |mut command: Command| lab::run(command.env("GOODPUT_PASSWORD", PASSWORD));
    measured(with_password(rig.command(&url, "")));
    #[cfg(feature = "history")]
    measured(with_password(rig.goodput.command("history rerun last --json")));

    let server = rig.goodput.serve("");
    let line =
        format!("diagnose 127.0.0.1:{} --down --no-udp --time 1 --app {url} --json", server.port);
    let diagnosis: Diagnosis = with_password(rig.goodput.command(line)).parse();
    let app = diagnosis.experiments.iter().find(|tried| tried.purpose == Purpose::Application);
    assert_eq!(app.unwrap().run.error, None);

    let mut caller = Command::new(std::env::current_exe().unwrap());
    caller.args(["the_library_find_the_password", "--nocapture"]).env("LIBRARY_TARGET", &url);
    let printed = with_password(caller).success().stdout;
    assert!(printed.contains("error: None"), "{printed}");
}

#[test]
fn ipv6_works_in_both_directions() {
    let rig = Rig::new(Scheme::Ftps, "listen=NO\nlisten_ipv6=YES\nlisten_address6=::1");
    let url = rig.server.url("file").replace("127.0.0.1", "[::1]");
    let run = measured(rig.test_url(&url, "--both --bytes 1M"));
    assert!(run.flows().all(|(_, flow)| flow.streams[0].remote_address.unwrap().is_ipv6()));
}

#[test]
fn an_old_server_behind_nat_works_without_epsv_size_or_rest() {
    let rig = Rig::new(Scheme::Ftp, "cmds_denied=EPSV,SIZE,REST\npasv_address=127.9.9.9");
    rig.download_exactly("file", "");
    let run = measured(rig.test("file", "--streams 2"));
    assert!(bytes(&run) == 2 * FILE_BYTES && warning(&run, "no-ranges").is_some());
    failed(rig.test("file", "--streams 2 --output /dev/null"), "leave out --streams");
    failed(rig.test("", ""), "needs a file");
}

#[test]
fn ftps_never_falls_back_to_plain_text() {
    failed(Rig::new(Scheme::Ftps, "ssl_enable=NO").test("file", ""), "cannot start TLS");
}

#[test]
fn an_upload_that_cannot_be_deleted_is_named() {
    for denied in ["DELE", "DELE,SIZE"] {
        let rig = Rig::new(Scheme::Ftp, &format!("cmds_denied={denied}"));
        let run = measured(rig.test("", "--up --bytes 70001"));
        let is_upload = |path: &std::path::PathBuf| path.extension().is_some_and(|e| e == "tmp");
        let left = rig.server.listing().into_iter().find(is_upload).unwrap();
        assert_eq!(fs::metadata(&left).unwrap().len(), 70_001);
        let name = left.file_name().unwrap().to_str().unwrap();
        assert!(warning(&run, "remote-file-left").unwrap().contains(name));
    }
}
