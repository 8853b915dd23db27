use crate::get;
use lab::{Goodput, GoodputServer, Host, Lab, Process};
use std::{fs, path::Path};

const TOKEN: &str = "correct-horse";
const BEARER: &str = "Authorization: Bearer correct-horse";

fn serve(goodput: &Goodput, flags: &str) -> GoodputServer {
    let token = goodput.folder().join("token");
    fs::write(&token, TOKEN).unwrap();
    goodput.serve(&format!("--metrics --token-file {} {flags}", token.display()))
}

fn assert_promtool_accepts(metrics: &str) {
    Process::spawn_with_input(&mut lab::command("promtool check metrics"), metrics)
        .wait()
        .success();
}

#[test]
fn prometheus_scrapes_a_three_host_mesh_with_the_shipped_configuration() {
    let lab = Lab::new("clients = 3");
    let goodput = lab::goodput!();
    let (folder, shipped) =
        (goodput.folder(), Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/prometheus"));
    let mut config = fs::read_to_string(shipped.join("prometheus.yml")).unwrap();
    config = config
        .replace("scrape_interval: 4m", "scrape_interval: 5s")
        .replace("scrape_timeout: 30s", "scrape_timeout: 5s");
    fs::write(folder.join("token"), TOKEN).unwrap();
    let flags =
        format!("--token-file {}/token --allow-target {}/24", folder.display(), lab.client.ipv4());
    let mut servers = vec![];
    for (host, name) in lab.clients.iter().zip(["host-a", "host-b", "host-c"]) {
        config = config.replace(name, &host.ipv4().to_string());
        servers.push(
            goodput
                .on(host)
                .spawn(format!("serve --metrics {flags} --probe-plan default:time=0.3,rate=8M")),
        );
    }
    fs::write(folder.join("prometheus.yml"), config).unwrap();
    fs::copy(shipped.join("alerts.yml"), folder.join("alerts.yml")).unwrap();
    let checked =
        lab::run(lab::command("promtool check config prometheus.yml").current_dir(folder))
            .success();
    assert!(checked.stdout.contains("5 rules found"));

    let line = "prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090";
    let prometheus = Process::spawn(lab.client.command(line).current_dir(folder));
    prometheus.wait_for_tcp(9090);
    let pairs = lab::wait_for("every pair's rate", || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        let (_, body) = get(
            &lab.client,
            "http://127.0.0.1:9090/api/v1/query?query=8*goodput_probe_rate_bytes_per_second",
            &[],
        );
        let answer: serde_json::Value = serde_json::from_str(&body).ok()?;
        answer["data"]["result"].as_array().filter(|pairs| pairs.len() == 6).cloned()
    });
    for pair in pairs {
        assert_ne!(pair["metric"]["source"], pair["metric"]["target"]);
        lab::assert_near(pair["value"][1].as_str().unwrap().parse().unwrap(), 8e6, 0.6);
    }
}

#[test]
fn a_probe_returns_its_figures_and_the_server_counts_it() {
    let (goodput, here, port) = (lab::goodput!(), Host::local(), lab::free_port());
    let server = serve(
        &goodput,
        &format!(
            "--metrics-port {port} --allow-target 127.0.0.1 --probe-plan udp:udp,both,rate=8M,blocks=50,length=1000"
        ),
    );
    let probe = |target: u16| {
        get(
            &here,
            &format!("http://127.0.0.1:{port}/probe?target=127.0.0.1:{target}&plan=udp"),
            &["-H", BEARER],
        )
        .1
    };
    let figures = probe(server.port);
    for line in [
        "goodput_probe_success 1",
        "goodput_probe_received_bytes{direction=\"down\"} 50000",
        "goodput_probe_loss_ratio{direction=\"up\"} 0",
    ] {
        assert!(figures.lines().any(|found| found == line), "{line} in {figures}");
    }
    assert!(!figures.contains("retransmits"));
    assert_promtool_accepts(&figures);
    let failed = probe(lab::free_port());
    assert!(
        failed.contains("goodput_probe_success 0") && !failed.contains("rate_bytes"),
        "{failed}"
    );

    let (_, metrics) = get(&here, &format!("http://127.0.0.1:{port}/metrics"), &[]);
    assert!(
        metrics.contains(
            "goodput_tests_total{protocol=\"iperf3\",result=\"complete\",role=\"server\"} 2\n"
        ),
        "{metrics}"
    );
    assert!(
        metrics.contains("goodput_payload_bytes_total{protocol=\"iperf3\",way=\"sent\"} 100000\n"),
        "{metrics}"
    );
    assert_promtool_accepts(&metrics);
}

#[test]
fn a_probe_needs_the_token_an_allowed_target_and_a_named_plan_that_fits() {
    let (goodput, here, port) = (lab::goodput!(), Host::local(), lab::free_ports(2));
    let server = serve(&goodput, &format!("--metrics-port {port} --allow-target 127.0.0.1"));
    let _off = goodput.serve(&format!("--metrics --metrics-port {}", port + 1));
    let target = format!("target=127.0.0.1:{}", server.port);
    let short = "X-Prometheus-Scrape-Timeout-Seconds: 2";
    for (port, query, headers, status) in [
        (port + 1, target.clone(), [BEARER, BEARER], 403),
        (port, target.clone(), ["Authorization: Bearer wrong", short], 401),
        (port, "target=127.0.0.2".into(), [BEARER, "X: y"], 403),
        (port, format!("{target}&plan=none"), [BEARER, "X: y"], 400),
        (port, target.clone(), [BEARER, short], 400),
    ] {
        assert_eq!(
            get(
                &here,
                &format!("http://127.0.0.1:{port}/probe?{query}"),
                &["-H", headers[0], "-H", headers[1]]
            )
            .0,
            status,
            "{query}"
        );
    }
    assert!(!server.stdout().contains("iperf3 TCP"));
    assert!(
        goodput
            .run("serve --metrics --probe-plan x:down,output=kept")
            .expect_code(2)
            .stderr
            .contains("only shape the traffic")
    );
}

#[test]
fn one_probe_runs_at_a_time_and_each_keeps_to_its_timeout() {
    let (goodput, here, port) = (lab::goodput!(), Host::local(), lab::free_port());
    let server = serve(
        &goodput,
        &format!(
            "--metrics-port {port} --allow-target 127.0.0.1 --probe-plan default:bytes=1G,rate=1M"
        ),
    );
    let url = format!("http://127.0.0.1:{port}/probe?target=127.0.0.1:{}", server.port);
    let probe = |seconds: u32| {
        get(
            &here,
            &url,
            &["-H", BEARER, "-H", &format!("X-Prometheus-Scrape-Timeout-Seconds: {seconds}")],
        )
    };
    std::thread::scope(|scope| {
        let first = scope.spawn(|| probe(4));
        lab::wait_until("the probe to run", || {
            get(&here, &format!("http://127.0.0.1:{port}/metrics"), &[])
                .1
                .contains("goodput_tests_running 2")
        });
        assert_eq!(probe(1).0, 503);
        assert!(first.join().unwrap().1.contains("goodput_probe_success 0"));
    });
    server.wait_for_line("cut short");
}
