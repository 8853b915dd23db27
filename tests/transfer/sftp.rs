//! SFTP: ssh's configuration and failures, and measuring without a file.

use crate::support::{FILE_BYTES, Rig, bytes, failed, flow, measured, warning};
use lab::{
    Host, Signal,
    file_servers::{FileServer, Sshd},
};
use model::Scheme;
use std::{fs, io::Write};

fn sshd(rig: &Rig) -> &Sshd {
    let FileServer::Ssh(sshd) = &rig.server else { panic!("not an SSH server") };
    sshd
}

#[test]
fn without_a_path_the_far_disk_is_left_out_and_with_one_it_is_in() {
    let rig = Rig::new(Scheme::Sftp, "");
    let run = measured(rig.test("", "--both --bytes 3M --streams 2"));
    for (_, flow) in run.flows() {
        assert_eq!((flow.total.received_bytes, flow.far_disk), (Some(3 << 20), Some(false)));
        assert_ne!(flow.streams[0].local_address, flow.streams[1].local_address);
    }
    let run = measured(rig.test("file", "--both --bytes 1M"));
    assert_eq!(run.flows().map(|(_, flow)| flow.far_disk).collect::<Vec<_>>(), [Some(true); 2]);
    failed(rig.test("read-only", ""), "is a directory");
}

#[test]
fn an_account_confined_to_sftp_gets_a_temporary_file_that_is_removed() {
    let host = Host::local();
    let rig = Rig::with_server(FileServer::Ssh(Sshd::confined(&host)), &host);
    let before = rig.server.listing();
    let run = measured(rig.test("", "--both --bytes 3M"));
    let (up, down) = (run.up.as_ref().unwrap(), run.down.as_ref().unwrap());
    assert_eq!([up.total.received_bytes, down.total.received_bytes], [Some(3 << 20); 2]);
    assert!(up.far_disk == Some(true) && warning(&run, "temporary-file").is_some());
    assert_eq!(bytes(&measured(rig.test_url(&(rig.server.url("") + "/file"), ""))), FILE_BYTES);
    assert_eq!(rig.server.listing(), before);
    assert_eq!(fs::metadata(rig.server.root().join("dev/null")).unwrap().len(), 0);
}

#[test]
fn not_even_kill_9_leaves_a_remote_file() {
    let rig = Rig::new(Scheme::Sftp, "");
    let before = rig.server.listing();
    rig.start("./", "--up --time 50s").stop(Signal::Kill);
    assert_eq!(rig.server.listing(), before);
}

#[test]
fn a_server_without_openssh_extensions_gets_safe_requests_and_is_cleaned_up() {
    let rig = Rig::new(Scheme::Sftp, "ForceCommand internal-sftp -P fsync,hardlink,limits,statvfs");
    let before = rig.server.listing();
    let test = rig.start("./", "--up --time 50s");
    assert_eq!(rig.server.listing().len(), before.len() + 1);
    test.stop(Signal::Interrupt);
    measured(rig.test("./", "--both --time 200ms --rate 20M"));
    assert_eq!(rig.server.listing(), before);
    failed(rig.test("full/", "--up --bytes 5M"), "full disk");
    rig.download_exactly("file", "");
}

#[test]
fn an_account_that_cannot_delete_is_sent_no_data() {
    let rig = Rig::new(Scheme::Sftp, "ForceCommand internal-sftp -P remove");
    let before = rig.server.listing();
    let error = failed(rig.test("./", "--up"), "may not remove").error.unwrap();
    let left: Vec<_> = rig.server.listing().into_iter().filter(|p| !before.contains(p)).collect();
    assert_eq!((left.len(), fs::metadata(&left[0]).unwrap().len()), (1, 0));
    assert!(error.contains(left[0].file_name().unwrap().to_str().unwrap()), "{error}");
}

#[test]
fn length_is_the_size_of_each_request() {
    let rig =
        Rig::new(Scheme::Sftp, "ForceCommand /usr/lib/openssh/sftp-server -e -l DEBUG1 2>log");

    rig.download_exactly("file", "--length 100000");
    let log = fs::read_to_string(rig.server.root().join("log")).unwrap();
    assert_eq!(log.matches("sent data len 100000").count(), 15, "{log}");
    let run = measured(rig.test("", "--up --length 1M --bytes 2M"));
    assert!(warning(&run, "length-capped").unwrap().contains("261120"));
}

#[test]
fn the_window_reaches_the_socket_that_ssh_uses() {
    let rig = Rig::new(Scheme::Sftp, "");
    let run = measured(rig.test("", "--both --bytes 1M --window 100K"));
    assert_eq!(run.up.as_ref().unwrap().sender.buffer_bytes, Some(204_800));
    assert_eq!(run.down.as_ref().unwrap().receiver.buffer_bytes, Some(204_800));
    assert!(run.up.unwrap().total.tcp.unwrap().rtt_seconds > Some(0.0));
    assert_eq!(run.server.unwrap().address.unwrap().port(), sshd(&rig).port);
}

#[test]
fn an_alias_from_ssh_config_works_and_its_compression_is_overruled() {
    let rig = Rig::new(Scheme::Sftp, "LogLevel DEBUG1");
    sshd(&rig).configure_client("Host lab.invalid\nHostName 127.0.0.1\nCompression yes\n");
    let run = measured(rig.test_url("sftp://lab.invalid/~/file", "--trace"));
    assert!(bytes(&run) == FILE_BYTES && run.route.unwrap().reached);
    sshd(&rig).process.wait_for_line("compression: none");
    assert!(!sshd(&rig).process.stderr().contains("compression: zlib"));
    failed(rig.test("", "--ssh-option compression=yes"), "Compression=no");
    failed(rig.test("", "--ssh-option Nonsense=1"), "bad configuration option");
}

#[test]
fn a_jump_host_works_and_says_what_does_not_apply() {
    let (rig, jump) = (Rig::new(Scheme::Sftp, ""), Sshd::start(&Host::local(), "LogLevel DEBUG1"));
    sshd(&rig).configure_client(&format!(
        "Host jump\nHostName 127.0.0.1\nInclude {}\n",
        jump.client_config().display()
    ));
    let run = measured(rig.test("file", "--ssh-option ProxyJump=jump --window 1M"));
    jump.process.wait_for_line(&format!("target 127.0.0.1 port {}", sshd(&rig).port));
    assert!(warning(&run, "ssh-owns-socket").unwrap().contains("--window"));
    let down = flow(&run);
    assert_eq!((bytes(&run), down.receiver.buffer_bytes), (FILE_BYTES, None));
    assert_eq!(down.startup.unwrap().connect_seconds, None);
}

#[test]
fn each_reason_for_a_failed_login_is_named() {
    let rig = Rig::new(Scheme::Sftp, "");
    let server = sshd(&rig);
    let known_hosts = rig.local_path("known_hosts");
    let with_known = format!("--ssh-option UserKnownHostsFile={}", known_hosts.display());
    failed(rig.test("file", &with_known), "host key is unknown");
    let other = fs::read_to_string(server.other_key().with_extension("pub")).unwrap();
    fs::write(&known_hosts, format!("* {other}")).unwrap();
    failed(rig.test("file", &with_known), "host key has changed");

    let key = rig.local_path("key");
    fs::rename(server.key(), &key).unwrap();
    let with_key =
        |key: &std::path::Path| rig.test("file", &format!("--identity {}", key.display()));
    failed(with_key(&server.other_key()), "authentication failed");
    failed(with_key(&server.key()), "cannot read the key");
    measured(with_key(&key));

    let url = server.url("file");
    failed(lab::run(rig.command(&url, "").env("PATH", rig.goodput.folder())), "openssh-client");
    let output = rig.test_url(&url.replace('@', ":hunter2@"), "");
    assert!(!output.stdout.contains("hunter2") && !output.stderr.contains("hunter2"));
    failed(output, "no password from a URL");
}

#[test]
fn ctrl_c_at_a_passphrase_prompt_gives_the_terminal_its_echo_back() {
    let rig = Rig::new(Scheme::Sftp, "");
    let server = sshd(&rig);
    lab::run(lab::command("ssh-keygen -q -p -a 1 -N passphrase -f").arg(server.key())).success();
    let line = format!(
        "trap true INT; {} test {} --ssh-option BatchMode=no; stty -a",
        rig.goodput.binary().display(),
        server.url("")
    );
    let (process, mut keyboard) = rig.in_terminal(&line);
    process.wait_for("the prompt", || process.stdout().find("Enter passphrase"));
    keyboard.write_all(b"\x03").unwrap();
    let screen = process.wait().success().stdout;
    assert!(screen.contains("interrupted") && screen.contains(" echo "), "{screen}");
}

#[test]
fn a_shell_that_prints_is_named() {
    let rig = Rig::new(Scheme::Sftp, "ForceCommand echo Welcome aboard");
    failed(rig.test("", ""), "Welcome aboard");
}

#[test]
fn the_library_gives_ssh_a_socket_with_the_tests_options() {
    let rig = Rig::new(Scheme::Sftp, "");
    let sshd = sshd(&rig);
    let known_hosts = sshd.client_config().with_file_name("known_hosts");
    let mut test = goodput::Test::new(&sshd.url("")).unwrap().bytes(1 << 20).switch("up").unwrap();
    for (name, value) in [
        ("identity", &*sshd.key().display().to_string()),
        ("ssh-option", &format!("UserKnownHostsFile={}", known_hosts.display())),
        ("ssh-option", "UpdateHostKeys=no"),
        ("congestion", "reno"),
        ("mss", "1000"),
    ] {
        test = test.set(name, value).unwrap();
    }
    let run: model::Run = serde_json::from_str(&test.run().unwrap().to_json()).unwrap();
    let tcp = flow(&run).total.tcp.as_ref().unwrap();
    assert_eq!(tcp.congestion.as_deref(), Some("reno"));
    assert!(tcp.mss_bytes.unwrap() <= 1000, "{tcp:?}");
}
