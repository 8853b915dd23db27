//! Host settings and systems that a lab cannot plant, on recorded runs whose reports are rewritten.

use crate::constructed::{FAST_ETHERNET, changed};
use model::{
    Core, Flow, Host, Link, Role, Run,
    diagnosis::{Cause, Finding, Verdict},
};

/// The client's CPU limits its upload, and the server's limits another.
const BUSY_SENDER: &str = "host-sender-unshaped";
const BUSY_RECEIVER: &str = "host-receiver-starved-up-cubic";
const LOSSY: &str = "loss-up-100M-30ms-cubic";

type Change = fn(&mut Host, &mut Link, &mut Flow);

fn apply(run: &mut Run, role: Role, change: Change) {
    let mut host = Host { system: "linux".into(), ..Host::default() };
    let mut link = Link { interface: "eth0".into(), errors: Some(0), ..Link::default() };
    for flow in run.up.iter_mut().chain(&mut run.down) {
        change(&mut host, &mut link, flow);
    }
    let end = run.end_mut(role);
    (end.host, end.link) = (Some(host), Some(link));
}

fn settings(name: &str, role: Role, change: Change) -> Vec<Finding> {
    let mut findings =
        changed(name, |experiment| apply(&mut experiment.run, role, change)).findings;
    findings.retain(|finding| {
        finding.cause == Cause::HostSetting && finding.summary.contains(role.name())
    });
    findings
}

fn on_core(flow: &mut Flow, node: u32, governor: &str, percent: u32) {
    let (governor, frequency_percent) = (Some(governor.into()), Some(percent));
    let core = Some(Core { number: 3, numa_node: Some(node), governor, frequency_percent });
    (flow.sender.core, flow.receiver.core) = (core.clone(), core);
}

/// In the recording it mostly waits for one.
fn fill_receivers_core(flow: &mut Flow) {
    (flow.receiver.busiest_thread_percent, flow.receiver.waiting_percent) = (Some(99), Some(0));
}

/// So many packets, which TCP then sent again.
fn dropped(flow: &mut Flow, packets: u64) -> Option<u64> {
    flow.total.tcp.as_mut()?.retransmits = Some(packets);
    Some(packets)
}

fn costly() -> [(&'static str, Role, Change, &'static str); 8] {
    use Role::{Client, Server};
    [
        (
            BUSY_SENDER,
            Client,
            |host, _, _| (host.cpu_quota_percent, host.throttled_percent) = (Some(50), Some(97)),
            "quota is 50%",
        ),
        (BUSY_RECEIVER, Server, |host, _, _| host.softirq_percent = Some(99), "99% of its time"),
        (
            BUSY_SENDER,
            Client,
            |_, link, _| link.offloads_off = Some(vec!["tso".into(), "gso".into()]),
            "ethtool -K eth0 tso on gso on",
        ),
        (
            BUSY_RECEIVER,
            Server,
            |_, link, flow| {
                fill_receivers_core(flow);
                (link.offloads_off, link.receive_ring) = (Some(vec!["gro".into()]), Some(512))
            },
            "ethtool -K eth0 gro on",
        ),
        (BUSY_SENDER, Client, |_, _, flow| on_core(flow, 0, "powersave", 40), "-g performance"),
        (
            BUSY_RECEIVER,
            Server,
            |_, link, flow| {
                fill_receivers_core(flow);
                link.numa_node = Some(1);
                on_core(flow, 0, "performance", 100)
            },
            "--cpunodebind=1",
        ),
        (
            LOSSY,
            Server,
            |host, _, flow| host.backlog_drops = dropped(flow, 400),
            "netdev_max_backlog",
        ),
        (
            LOSSY,
            Server,
            |_, link, flow| {
                link.receive_drops = dropped(flow, 400);
                (link.receive_ring, link.max_receive_ring) = (Some(256), Some(4096))
            },
            "ethtool -G eth0 rx 4096",
        ),
    ]
}

#[test]
fn a_setting_that_costs_is_named_with_its_fix() {
    for (name, role, change, words) in costly() {
        let found = settings(name, role, change);
        let [finding] = &found[..] else { panic!("{words}: {found:#?}") };
        assert!(format!("{} {}", finding.evidence, finding.advice).contains(words), "{finding:#?}");
        assert!(finding.is_fault(), "{finding:#?}");
    }
}

#[test]
fn a_setting_that_costs_nothing_is_not_mentioned() {
    let harmless: [(&str, Change); 6] = [
        (FAST_ETHERNET, |host, _, _| {
            (host.cpu_quota_percent, host.throttled_percent) = (Some(50), Some(90))
        }),
        (FAST_ETHERNET, |_, link, flow| {
            (link.offloads_off, link.numa_node) =
                (Some(vec!["tso".into(), "gso".into(), "gro".into()]), Some(1));
            on_core(flow, 0, "powersave", 30);
        }),
        (BUSY_SENDER, |host, _, _| {
            (host.cpu_quota_percent, host.throttled_percent) = (Some(400), Some(0))
        }),
        (BUSY_SENDER, |_, _, flow| on_core(flow, 0, "powersave", 98)),
        (BUSY_SENDER, |_, link, _| link.offloads_off = Some(vec!["tso".into()])),
        (LOSSY, |host, link, _| (host.backlog_drops, link.receive_drops) = (Some(3), Some(9))),
    ];
    for (index, (name, change)) in harmless.into_iter().enumerate() {
        for role in [Role::Client, Role::Server] {
            assert_eq!(settings(name, role, change), [], "{index}");
        }
    }
    let (_, change) = harmless[1];
    assert_eq!(
        changed(FAST_ETHERNET, |e| apply(&mut e.run, Role::Client, change)).verdict,
        Verdict::Healthy
    );
}

#[test]
fn advice_is_for_the_system_of_the_end_that_it_concerns() {
    for (system, expected) in [
        (
            Some("windows"),
            "grow it to 4.00 MiB:\n    netsh interface tcp set global autotuninglevel=normal",
        ),
        (Some("macos"), "net.inet.tcp.autorcvbufmax=4194304"),
        (Some("freebsd"), "net.inet.tcp.recvbuf_max=4194304"),
        (Some("illumos"), "grow it to 4.00 MiB. Several"),
        (None, "On Linux:\n    sysctl -w net.ipv4.tcp_rmem="),
    ] {
        let conclusion = changed("window-receive-up-100M-50ms-cubic", |experiment| {
            let host = system.map(|system| Host { system: system.into(), ..Host::default() });
            experiment.run.end_mut(Role::Server).host = host;
        });
        let advice = &conclusion.findings[0].advice;
        assert!(
            advice.contains(expected) && advice.contains("ipv4") == system.is_none(),
            "{advice}"
        );
    }
}
