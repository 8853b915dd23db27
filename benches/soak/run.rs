use lab::{Goodput, GoodputServer, Host, Signal};
use model::Run;
use std::{
    collections::VecDeque,
    io::Write,
    net::{TcpStream, UdpSocket},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Instant,
};

const AT_ONCE: usize = 200;
const SHORT: usize = 5000;
const WORKERS: usize = 8;
const MAX_MEMORY: u64 = 64_000_000;
/// Connections that each worker holds open and silent.
const SILENT: usize = 25;

pub fn soak() {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    // The first download opens the payload, which then stays open.
    goodput.run(format!("test 127.0.0.1:{} --no-save --down --bytes 100K", server.port)).success();
    lab::wait_until("the server to be idle", || server.usage().threads() == 2);
    let held = || (server.usage().descriptors(), server.usage().threads());
    let (idle, began) = (held(), Instant::now());

    all_at_once(&goodput, &server);
    println!("{AT_ONCE} tests at once: all complete after {:.0} s", began.elapsed().as_secs_f64());
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                let mut silent = VecDeque::new();
                while let number @ 0..SHORT = next.fetch_add(1, Ordering::Relaxed) {
                    honest(&goodput, &server, number);
                    abuse(&goodput, &server, number, &mut silent);
                }
            });
        }
    });
    println!(
        "{SHORT} short tests among abuse: all complete after {:.0} s",
        began.elapsed().as_secs_f64()
    );

    lab::wait_until("descriptors and threads to be back at their idle count", || held() == idle);
    let (memory, peak) = (server.usage().rss_bytes(), server.usage().peak_rss_bytes());
    println!("Afterwards: {} descriptors and {} threads, as when idle", idle.0, idle.1);
    println!("Memory: {:.1} MB, and {:.1} MB at the peak", memory as f64 / 1e6, peak as f64 / 1e6);
    assert!(memory < MAX_MEMORY, "the server holds {memory} bytes");
    assert!(!server.stop(Signal::Terminate).success().stderr.contains("panicked"));
}

fn all_at_once(goodput: &Goodput, server: &GoodputServer) {
    let kinds = ["", "--down", "--udp", "--udp --down"];
    let start = |number: usize| {
        let flags = kinds[number % kinds.len()];
        goodput.spawn(format!(
            "test 127.0.0.1:{} --no-save --json-stream --time 20 --rate 500k {flags}",
            server.port
        ))
    };
    let clients: Vec<_> = (0..AT_ONCE).map(start).collect();
    clients.iter().for_each(|client| drop(client.wait_for_line(r#""event":"interval""#)));
    assert!(clients.iter().all(|client| client.is_running()), "they did not all run at once");
    for client in clients {
        let last = client.wait().success().json_lines().pop().expect("a last event");
        let run: Run = serde_json::from_value(last["data"].clone()).expect("a run");
        assert!(
            run.is_complete()
                && run.flows().all(|(_, flow)| flow.total.sent_bytes == flow.total.received_bytes),
            "{run:#?}"
        );
    }
}

/// One short test, of a kind that goes round with its number, whose every byte must arrive.
fn honest(goodput: &Goodput, server: &GoodputServer, number: usize) {
    const BYTES: u64 = 16_000;
    let iperf3 = format!("127.0.0.1:{}", server.port);
    let (target, flags) = match number % 11 {
        0 | 1 => (iperf3, "--streams 2"),
        2 | 3 => (iperf3, "--down"),
        4 => (iperf3, "--duplex --streams 4"),
        5 => (iperf3, "--udp --rate 50M"),
        6 => (iperf3, "--udp --rate 50M --down"),
        7 => (format!("iperf2://127.0.0.1:{}", server.iperf2_port), ""),
        8 => (format!("nuttcp://127.0.0.1:{}", server.nuttcp_port), ""),
        real => {
            let udp = if real == 9 { "-u -b 50M" } else { "-R" };
            Host::local()
                .run(format!("iperf3 -c 127.0.0.1 -p {} -n {BYTES} -l 1000 {udp}", server.port))
                .success();
            return;
        }
    };
    let run: Run = goodput
        .run(format!("test {target} --no-save --json --bytes {BYTES} --length 1000 {flags}"))
        .success()
        .parse();
    assert!(
        run.is_complete() && run.flows().all(|(_, flow)| flow.total.received_bytes == Some(BYTES)),
        "{run:#?}"
    );
}

fn abuse(
    goodput: &Goodput,
    server: &GoodputServer,
    number: usize,
    silent: &mut VecDeque<TcpStream>,
) {
    let port = [server.port, server.iperf2_port, server.nuttcp_port][number % 3];
    let connect = || TcpStream::connect(("127.0.0.1", port)).expect("the server accepts");
    let noise: Vec<u8> =
        (1..number % 300).map(|place| (number * 2_654_435 / place % 251) as u8).collect();
    match number % 25 {
        0 => {
            let flags = ["", "--down", "--udp", "--udp --duplex"][number / 25 % 4];
            let client = goodput.spawn(format!(
                "test 127.0.0.1:{} --no-save --time 60 --rate 1M {flags}",
                server.port
            ));
            client.wait_for_line("Testing");
            client.stop(Signal::Kill);
        }
        1..=5 => {
            silent.push_front(connect());
            silent.truncate(SILENT);
        }
        // The server may close on garbage at any point, so a failed write is no fault.
        6..=8 => drop(connect().write_all(&noise)),
        9..=10 => drop(connect().write_all(&[&[b'x'; 36][..], &[0], &noise].concat())),
        11..=12 => drop(
            UdpSocket::bind("127.0.0.1:0")
                .and_then(|socket| socket.send_to(&noise, ("127.0.0.1", port))),
        ),
        _ => {}
    }
}
