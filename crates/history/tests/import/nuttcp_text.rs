use crate::*;

#[test]
fn the_command_line_names_the_server_and_direction_until_the_next_prompt() {
    let import = read(NUTTCP);
    let expected = [
        "client TCP x1 down 125.83 received",
        "client UDP x1 up 7.55 received",
        "client TCP x2 up 67.11 received",
    ];
    assert_eq!(outlines(&import), expected);
    let hosts: Vec<_> = import.runs.iter().map(|run| &run.target.host).collect();
    assert_eq!(hosts, ["nas", "unknown.invalid", "192.0.2.2"]);
    let assumed = import.runs.iter().map(|run| warns(run, "import-direction-assumed"));
    assert_eq!(Vec::from_iter(assumed), [false, true, false]);
}

#[test]
fn short_keyed_and_verbose_lines_give_their_figures() {
    let [short, keyed, verbose] = &read(NUTTCP).runs[..] else { panic!("three runs") };
    let flow = short.down.as_ref().unwrap();
    let tcp = flow.total.tcp.as_ref().unwrap();
    assert_eq!((tcp.retransmits, tcp.base_rtt_seconds), (Some(5), Some(0.0015)));
    assert_eq!((flow.intervals[1].start, flow.intervals[1].bytes), (1.0, 20 << 20));
    assert_eq!((short.client.cpu.unwrap().total_percent, flow.total.sent_bytes), (20.0, None));

    let udp = keyed.up.as_ref().unwrap().total.udp.as_ref().unwrap();
    assert_eq!(
        (keyed.label.as_deref(), udp.lost, udp.received),
        (Some("lab"), Some(128), Some(1152))
    );

    let total = &verbose.up.as_ref().unwrap().total;
    assert_eq!((total.sent_bytes, &*verbose.source), (Some(100 << 20), "192.0.2.1"));
    let tcp = total.tcp.as_ref().unwrap();
    assert_eq!((tcp.retransmits, tcp.congestion_window_bytes), (Some(7), Some(300 * 1024)));
}

#[test]
fn a_transmitter_without_a_server_has_only_its_own_figure() {
    let import = read("  10.0000 MB /  10.00 sec =    8.3886 Mbps 5 %TX");
    assert_eq!(outlines(&import), ["client TCP x1 up 8.39 sent"]);
}

#[test]
fn two_named_tests_on_one_command_line_each_get_their_own() {
    let import = read(
        "$ nuttcp -Itx nas & nuttcp -Irx -r nas
         rx:  20.0000 MB /  10.00 sec =   16.7772 Mbps 5 %TX 5 %RX 3 = 1+2 retrans
         tx:  10.0000 MB /  10.00 sec =    8.3886 Mbps 5 %TX 5 %RX",
    );
    assert_eq!(
        outlines(&import),
        ["client TCP x1 down 16.78 received", "client TCP x1 up 8.39 received"]
    );
    let tcp = import.runs[0].down.as_ref().unwrap().total.tcp.as_ref();
    assert_eq!(tcp.unwrap().retransmits, Some(3));
}

#[test]
fn a_short_line_belongs_to_the_account_above_only_if_it_repeats_it() {
    let same = " 100.0000 MB /  12.50 sec =   67.1089 Mbps 10 %TX 5 %RX";
    assert_eq!(outlines(&read(&[NUTTCP, same].concat())), outlines(&read(NUTTCP)));
    let other = "  10.0000 MB /  10.00 sec =    8.3886 Mbps 5 %TX 5 %RX";
    assert_eq!(
        outlines(&read(&[NUTTCP, other].concat()))[2..],
        ["client TCP x2 up 67.11 received", "client TCP x1 up 8.39 received"]
    );
}

#[test]
fn a_percentage_of_loss_alone_shows_udp() {
    let import = read("  10.0000 MB /  10.00 sec =    8.3886 Mbps 99 %TX 2 %RX 0.33 %loss");
    assert_eq!(outlines(&import), ["client UDP x1 up 8.39 received"]);
    assert_says(&import.notes, "nuttcp's loss");
}

#[test]
fn only_the_interrupted_test_is_cut_short() {
    let total = "  10.0000 MB /  10.00 sec =    8.3886 Mbps 5 %TX 5 %RX\n";
    let import = read(&[total, "^C\n*** transfer interrupted ***\n\n", total, total].concat());
    assert_eq!(Vec::from_iter(import.runs.iter().map(|run| run.cut_short)), [false, true, false]);
}
