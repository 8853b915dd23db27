use crate::*;

const REPORTED: &str = include_str!("../samples/iperf2-2.0-client.csv");

#[test]
fn a_udp_row_and_its_report_are_one_test_whatever_the_ports() {
    for (client, server) in [(5510, 5010), (5010, 5510), (5001, 5001), (5001, 6000), (1025, 50_000)]
    {
        let text = REPORTED.replace("1,5510", &format!("1,{client}"));
        let import = read(&text.replace("2,5010", &format!("2,{server}")));
        assert_eq!(outlines(&import), ["client UDP x1 up 79.97 received"]);
        let (run, total) = (&import.runs[0], &import.runs[0].up.as_ref().unwrap().total);
        assert_eq!((&*run.target.host, run.target.port_or_default()), ("192.0.2.2", server));
        assert_eq!(total.sent_bytes, Some(147_000_000));
        assert_eq!(total.udp.as_ref().unwrap().lost, Some(32_000));
    }
}

#[test]
fn either_row_alone_is_still_udp_towards_the_server() {
    let [client, server] = [0, 1].map(|row| read(REPORTED.lines().nth(row).unwrap()));
    assert_eq!(outlines(&client), ["client UDP x1 up 117.6 sent"]);
    assert!(warns(&client.runs[0], "import-udp-assumed"));
    assert_eq!(outlines(&server), ["server UDP x1 up 79.97 received"]);
    assert_eq!(server.runs[0].target.to_string(), "iperf2://192.0.2.2:5010");
    assert_says(&server.notes, "--server-port");
}

#[test]
fn version_2_2_gives_tcps_state_and_may_date_its_total_at_the_start() {
    let import = read(include_str!("../samples/iperf2-2.2-client.csv"));
    assert_eq!(outlines(&import), ["client TCP x1 up 15 sent"]);
    let (run, flow) = (&import.runs[0], import.runs[0].up.as_ref().unwrap());
    assert_eq!((run.time.to_string(), run.warnings.len()), ("2026-03-01T12:00:00Z".into(), 0));
    assert_eq!(flow.total.tcp.as_ref().unwrap().retransmits, Some(4));
    assert_eq!(flow.intervals[1].tcp.unwrap().rtt_seconds, 0.004);
}

#[test]
fn a_2_2_senders_total_has_no_jitter() {
    let row = "20260301120010,192.0.2.1,40000,192.0.2.2,5001,1,0.0-10.0,1470000,1176000,-nan,0,-1,-0.000,0";
    assert_eq!(outlines(&read(row)), ["client UDP x1 up 1.18 sent"]);
}

#[test]
fn a_test_with_only_a_sum_is_kept_among_others() {
    let import = read(
        "20260301120010,192.0.2.1,40000,192.0.2.2,5001,1,0.0-10.0,12500000,10000000
         20260301120010,192.0.2.1,0,192.0.2.2,5001,-1,0.0-10.0,12500000,10000000
         20260301130010,192.0.2.1,0,192.0.2.2,5001,-1,0.0-10.0,25000000,20000000",
    );
    assert_eq!(outlines(&import), ["client TCP x1 up 10 sent", "client TCP x1 up 20 sent"]);
    assert!(warns(&import.runs[1], "import-streams-unknown"));
}

#[test]
fn transfers_that_differ_only_in_their_number_get_ids_of_their_own() {
    let row = |id| {
        format!(
            "20260301120010,192.0.2.1,40000,192.0.2.2,5001,{id},0.0-0.0,2940,2000000,0.5,8,10,80.0,0\n"
        )
    };
    let [one, other] = &read(&[1, 2].map(row).concat()).runs[..] else { panic!("two runs") };
    assert_ne!(one.id, other.id);
}

#[test]
fn the_heading_tells_the_end_when_columns_were_added() {
    let text = include_str!("../samples/iperf2-2.2-client.csv").replace('\n', ",site,1\n");
    let import = read(&text);
    assert_eq!(outlines(&import), ["client TCP x1 up 15 sent"]);
    let tcp = import.runs[0].up.as_ref().unwrap().total.tcp.as_ref();
    assert_eq!(tcp.unwrap().retransmits, Some(4));
}

#[test]
fn a_row_with_thousands_separators_is_refused_not_skipped() {
    let row = "\"20,210,601,120,000\",192.0.2.2,\"5,010\",192.0.2.1,\"5,510\",3,0.0-10.0,1,1";
    assert_says(&read_with(row, &hints()).errors, "is not iperf's time");
}

#[test]
fn a_2_2_udp_row_stays_udp_however_a_spreadsheet_writes_its_numbers() {
    let heading = "time,srcaddress,srcport,dstaddr,dstport,transferid,istart,iend,bytes,speed,\
                   jitter,errors,datagrams,errpercent,outoforder,writecnt,writeerr,writetimeo,pps";
    let start = "+0000:20260301120010.0,192.0.2.1,40000,192.0.2.2,5001,1,0,10,1470000,1176000";
    for text in [
        format!("{heading}\n{start},-1,0,-1,0,0,1000,0,0,100"),
        format!("{start},-1.000,0.0,-1.0,0.0,0.0,1000.0,0.0,0.0,100.0"),
    ] {
        assert_eq!(outlines(&read(&text)), ["client UDP x1 up 1.18 sent"]);
    }
}
