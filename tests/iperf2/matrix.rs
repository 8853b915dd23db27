//! Every mode of the drop-in against Debian's iperf and against itself: both ends count the same.

use crate::support::*;
use lab::Host;

const PAIRS: [(Iperf, Iperf); 3] =
    [(Iperf::DropIn, Iperf::Real), (Iperf::Real, Iperf::DropIn), (Iperf::DropIn, Iperf::DropIn)];

/// A client's flags, the totals that each end prints, and the bytes of each where that is fixed.
type Case = (&'static str, usize, Option<u64>);

fn agree(server_flags: &str, cases: &[Case]) {
    each(&PAIRS, |(client, server)| {
        each(cases, |case| agree_on_case(*client, *server, server_flags, case));
    });
}

fn agree_on_case(client: Iperf, server: Iperf, server_flags: &str, case: &Case) {
    let (here, (flags, count, exact)) = (Host::local(), *case);
    let name = format!("{client:?} -c {flags} against {server:?}");
    let server = server.serve(&here, &format!("-f b {server_flags}"));
    let flags = flags.replace("-L", &format!("-L {}", lab::free_port()));
    let process = client.spawn(&here, &format!("-c 127.0.0.1 -p {} -f b {flags}", server.port));
    let output = process.wait_within(std::time::Duration::from_secs(20)).success();
    let ends = [&process, &server.process].map(|end| totals(end, count));
    let both = format!("{name}\n{}{}{}", output.stdout, output.stderr, server.process.stdout());
    let [at_client, at_server] = ends.clone().map(|end| {
        let mut bytes: Vec<_> = end.iter().map(|figures| figures.bytes).collect();
        bytes.sort();
        bytes
    });
    // iperf leaves out the first word of a stream that has no header.
    let slack = if [" -C", " -L"].iter().any(|flag| flags.contains(flag)) { 4 } else { 0 };
    assert_eq!((at_client.len(), at_server.len()), (count, count), "{both}");
    for (one, other) in at_client.iter().zip(&at_server) {
        assert!(*one > 0 && one.abs_diff(*other) <= slack, "{both}");
        assert!(exact.is_none_or(|exact| one.abs_diff(exact) <= slack), "{both}");
    }
    let losses = ends.iter().flatten().filter_map(|figures| figures.loss);
    assert_eq!(
        losses.map(|(lost, _)| lost).collect::<Vec<_>>(),
        vec![0; count * server_flags.len().min(1)],
        "{both}"
    );
    let unreported = ["-R", "--full-duplex", "--no-udp-fin"].iter().any(|f| flags.contains(f));
    let reports: Vec<_> = figures(&output.stdout).into_iter().filter(|f| f.is_report).collect();
    assert_eq!(reports.is_empty(), server_flags.is_empty() || unreported, "{both}");
    for report in reports {
        let same = |own: &Figures| (own.bytes, own.loss) == (report.bytes, report.loss);
        assert!(ends[1].iter().any(same), "{both}");
    }
}

#[test]
fn tcp_in_every_direction() {
    agree(
        "",
        &[
            ("-t 0.5 -b 20M", 1, None),
            ("-n 1M", 1, Some(MEBIBYTE)),
            ("-n 1M -P 3", 3, Some(MEBIBYTE)),
            ("-t 0.5 -b 20M -R", 1, None),
            ("-n 1M -R -P 2", 2, Some(MEBIBYTE)),
            ("-t 0.5 -b 20M -d -L", 2, None),
            ("-n 1M -r -L", 2, Some(MEBIBYTE)),
            ("-t 0.5 -b 20M --full-duplex", 2, None),
        ],
    );
}

#[test]
fn tcp_with_every_option() {
    agree(
        "",
        &[
            ("-n 1m -l 10k -w 64K -M 1000 -N -S 0x10 -Z reno -m -B 127.0.0.1", 1, Some(1_000_000)),
            ("-n 1M -C", 1, Some(MEBIBYTE)),
            ("-n 1M -X -e", 1, Some(MEBIBYTE)),
            ("-t 0.5 -b 20M --trip-times", 1, None),
            ("-t 0.5 -b 20M --trip-times -R", 1, None),
        ],
    );
}

#[test]
fn udp_in_every_direction() {
    agree(
        "-u",
        &[
            ("-u -t 0.5", 1, None),
            ("-u -n 147000 -b 200pps -e", 1, None),
            ("-u -t 0.5 -l 200 -b 200k --no-udp-fin", 1, None),
            ("-u -t 0.5 -R", 1, None),
            ("-u -t 0.5 -d -L", 2, None),
            ("-u -t 0.5 -r -L", 2, None),
            ("-u -t 0.5 --full-duplex", 2, None),
            ("-u -t 0.5 --trip-times", 1, None),
        ],
    );
}

/// Debian's server loses datagrams while it opens a socket for a new stream, so it is left out.
#[test]
fn parallel_udp_streams() {
    let cases = [("-u -t 0.5 -P 3", 3, None), ("-u -t 0.5 -P 3 -R", 3, None)];
    each(&[Iperf::Real, Iperf::DropIn], |client| {
        each(&cases, |case| agree_on_case(*client, Iperf::DropIn, "-u", case));
    });
    agree_on_case(Iperf::DropIn, Iperf::DropIn, "-u", &("-u -t 0.5 -P 2 -d -L", 4, None));
}

#[test]
fn bounceback_times_each_request() {
    each(&PAIRS, |(client, server)| {
        let here = Host::local();
        let server = server.serve(&here, "-f b");
        let flags = "-f b -t 0.5 --bounceback=4 --bounceback-hold 5 -l 200";
        let output =
            client.run(&here, &format!("-c 127.0.0.1 -p {} {flags}", server.port)).success();
        let total = figures(&output.stdout).pop().unwrap();
        let trips = total.text.split_whitespace().find_map(|word| word.split_once('=')).unwrap();
        let (count, min_ms) = (trips.0.parse::<u64>().unwrap(), trips.1.split('/').nth(1).unwrap());
        assert!(count >= 1 && min_ms.parse::<f64>().unwrap() >= 5.0, "{}", total.text);
        assert_eq!(total.bytes, count * 400, "{}", total.text);
        // iperf's client may leave without reading its last reply.
        let at_server = totals(&server.process, 1)[0].bytes;
        assert!(
            (total.bytes..=total.bytes + 400).contains(&at_server),
            "{at_server}: {}",
            total.text
        );
    });
}

#[test]
fn trip_times_show_the_delay_of_the_path() {
    let cases: Vec<_> = PAIRS.iter().flat_map(|pair| [(*pair, ""), (*pair, "-u")]).collect();
    let lab = lab::Lab::new("delay = '60ms'");
    each(&cases, |((client, server), udp)| {
        let server = server.serve(&lab.server, &format!("-f b {udp}"));
        let flags = format!("-t 0.5 -b 200k -l 1000 --trip-times {udp}");
        client
            .run(&lab.client, &format!("-c {} -p {} {flags}", lab.server.ipv4(), server.port))
            .success();
        let line = totals(&server.process, 1).remove(0).text;
        let delays = line.split_whitespace().find(|word| word.matches('/').count() == 3).unwrap();
        let min_ms: f64 = delays.split('/').nth(1).unwrap().parse().unwrap();
        assert!((30.0..1000.0).contains(&min_ms), "{line}");
    });
}

#[test]
fn ipv6_in_both_transports() {
    let lab = lab::Lab::new("routers = 0");
    each(&PAIRS, |(client, server)| {
        each(&[("-n 1M", "", MEBIBYTE), ("-u -n 14500", "-u", 14_500)], |(flags, udp, bytes)| {
            let server = server.serve(&lab.server, &format!("-V -f b {udp}"));
            let target = format!("-c {} -p {}", lab.server.ipv6(), server.port);
            let output = client.run(&lab.client, &format!("{target} -V -f b {flags}")).success();
            let (sent, got) =
                (figures(&output.stdout)[0].bytes, totals(&server.process, 1)[0].bytes);
            // iperf's client adds its final datagram.
            assert!(sent == got && (*bytes..=bytes + 1450).contains(&got), "{sent} {got}");
        });
    });
}
