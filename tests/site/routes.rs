use crate::get;
use lab::{Host, Process};

const UPGRADE: [&str; 8] = [
    "-H",
    "Upgrade: websocket",
    "-H",
    "Sec-WebSocket-Version: 13",
    "-H",
    "Sec-WebSocket-Key: AAAA",
    "-H",
    "Sec-WebSocket-Protocol: net.measurementlab.ndt.v7",
];

#[test]
fn the_server_prints_the_pages_address_and_a_qr_code_and_serves_nothing_else() {
    let (here, port) = (Host::local(), lab::free_port());
    let server = lab::goodput!().serve(&format!("--web --web-port {port}"));
    server.wait_for_line(&format!("open http://127.0.0.1:{port}/"));
    server.wait_for_line("▄▄▄▄▄");
    let status = |path: &str, options: &[&str]| {
        get(&here, &format!("http://127.0.0.1:{port}{path}"), options).0
    };
    assert_eq!(
        [
            status("/", &[]),
            status("/metrics", &[]),
            status("/", &["-d", "x"]),
            status("/ndt/v7/upload", &[])
        ],
        [200, 404, 405, 400]
    );
}

#[test]
fn the_servers_login_and_limits_apply() {
    let (goodput, here, port) = (lab::goodput!(), Host::local(), lab::free_port());
    for arguments in ["auth keygen", "auth add-user ops"] {
        lab::run(
            goodput.command(arguments).current_dir(goodput.folder()).env("GOODPUT_PASSWORD", "pw"),
        )
        .success();
    }
    let folder = goodput.folder().display();
    let server = goodput.serve(&format!(
        "--web --web-port {port} --max-tests 1 --key {folder}/server.pem --users {folder}/users"
    ));
    let fetch = |path: &str, options: &[&str]| {
        get(&here, &format!("http://127.0.0.1:{port}{path}"), options)
    };
    assert_eq!(
        [
            fetch("/", &[]).0,
            fetch("/", &["-u", "ops:no"]).0,
            fetch("/ndt/v7/download?access_token=guess", &UPGRADE).0
        ],
        [401; 3]
    );
    let page = fetch("/", &["-u", "ops:pw"]).1;
    let pass = &page.split("data-pass=\"").nth(1).unwrap()[..32];
    assert_eq!(fetch(&format!("/?access_token={pass}"), &[]).0, 401);

    let line = format!(
        "test 127.0.0.1:{} --time 600 --rate 1M --username ops --server-key {folder}/server.pub.pem",
        server.port
    );
    let busy = Process::spawn(goodput.command(line).env("GOODPUT_PASSWORD", "pw"));
    busy.wait_for_line("Testing");
    let (status, reason) = fetch(&format!("/ndt/v7/download?access_token={pass}"), &UPGRADE);
    assert!(status == 503 && reason.contains("tests at once is 1"), "{status} {reason}");
}
