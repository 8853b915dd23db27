//! File transfers beside real `sftp` and `curl`, and goodput's memory as transfers grow.

use analysis::stats::median;
use lab::{
    Direction, Goodput, Host, Lab, Process,
    bench::{Options, Report, Table},
    file_servers::{FileServer, SCHEMES},
};
use model::{Run, Scheme};
use std::{fs, thread, time::Duration};

/// A link's name and its scenario.
type Link = (&'static str, &'static str);

/// A case's name, its links, and its file's size for each second of `--seconds`.
const SHAPED: [(&str, &[Link], u64); 2] = [
    (
        "files-100M",
        &[("100 Mbit/s", "rate='100M'"), ("100 Mbit/s, 50 ms", "rate='100M'\ndelay='50ms'")],
        12_000_000,
    ),
    ("files-1G", &[("1 Gbit/s", "rate='1G'\noffloads=true")], 30_000_000),
];
const UNSHAPED_BYTES_PER_SECOND: u64 = 50_000_000;
const ALLOWED_PERCENT: f64 = 5.0;
/// Peak memory may differ by this much and still be flat.
const ALLOWED_GROWTH_BYTES: u64 = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(600);

/// A server with one file, and the client that moves it.
struct Rig {
    lab: Lab,
    client: Host,
    server: FileServer,
    bytes: u64,
}

impl Rig {
    fn new(scheme: Scheme, scenario: &str, bytes: u64) -> Self {
        let lab = Lab::new(format!("congestion='cubic'\n{scenario}"));
        // Unpinned, the rate depends most on whether the two ends happen to share a core.
        let last_core = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        let (client, server) = (lab.client.pinned(0), lab.server.pinned(last_core));
        let server = FileServer::start(scheme, &server, "");
        // Or writing it out to disk would disturb the first rounds.
        let synced = fs::File::open(server.add_file("file", bytes)).and_then(|f| f.sync_all());
        synced.expect("writing the file");
        Self { lab, client, server, bytes }
    }

    fn goodput_rate(&self, goodput: &Goodput, direction: Direction) -> f64 {
        let (url, way) = (self.server.url("file"), direction.name());
        let args = format!("test {url} --{way} --bytes {} --json", self.bytes);
        let mut command = self.server.client(&goodput.on(&self.client), args);
        let run: Run = lab::run_within(&mut command, TIMEOUT).success().parse();
        run.flow(direction).expect("a result").total.bits_per_second
    }

    fn peer_rate(&self, direction: Direction) -> f64 {
        let (start, end) = match &self.server {
            FileServer::Ssh(_) => self.time_sftp(direction),
            _ => self.time_curl(direction),
        };
        let _ = fs::remove_file(self.server.root().join("copy"));
        8.0 * self.bytes as f64 / (end - start)
    }

    /// From after the login to the end of the one command.
    fn time_sftp(&self, direction: Direction) -> (f64, f64) {
        let FileServer::Ssh(sshd) = &self.server else { unreachable!("sftp needs sshd") };
        let transfer = match direction {
            Direction::Down => "get file /dev/null".into(),
            Direction::Up => format!("put {} copy", sshd.root().join("file").display()),
        };
        let mut command = self.client.command("sftp -q -b - -F");
        command.arg(sshd.client_config()).arg(sshd.address());
        let script = format!("@!date +%s.%N\n@{transfer}\n@!date +%s.%N\n");
        two_times(Process::spawn_with_input(&mut command, script))
    }

    /// A download from its first byte; an upload from its request to the server's confirmation.
    fn time_curl(&self, direction: Direction) -> (f64, f64) {
        let mut command = self.client.command("curl -q -sSf --noproxy * -o /dev/null");
        let (name, start) = match direction {
            Direction::Down => ("file", "starttransfer"),
            Direction::Up => {
                command.arg("-T").arg(self.server.root().join("file"));
                ("copy", "pretransfer")
            }
        };
        if self.server.uses_tls() {
            command.args(["--ssl-reqd", "--cacert"]).arg(self.server.ca_file());
        }
        command.arg("-w").arg(format!("%{{time_{start}}} %{{time_total}}"));
        // To curl, ftps:// means TLS from the first byte.
        two_times(Process::spawn(command.arg(self.server.url(name).replace("ftps:", "ftp:"))))
    }

    /// The medians of goodput and of the peer, which take turns at going first.
    fn race(&self, goodput: &Goodput, direction: Direction, rounds: u32) -> (f64, f64) {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for turn in 0..2 * rounds {
            match turn % 4 {
                0 | 3 => theirs.push(self.peer_rate(direction)),
                _ => ours.push(self.goodput_rate(goodput, direction)),
            }
        }
        assert_eq!(self.lab.relay_drops(), 0, "the machine is too busy for the lab's delay");
        median(&ours).zip(median(&theirs)).expect("at least one round")
    }
}

fn two_times(process: Process) -> (f64, f64) {
    let output = process.wait_within(TIMEOUT).success();
    let times: Vec<f64> = output.stdout.split_whitespace().filter_map(|t| t.parse().ok()).collect();
    let [start, end] = times[..] else { panic!("expected two times: {output:?}") };
    (start, end)
}

fn rate_table(judged: &str) -> Table {
    Table::new(["Link", "Transfer", "goodput, Mbit/s", "sftp or curl, Mbit/s", judged, "Target"])
}

fn transfer_name(scheme: Scheme, direction: Direction) -> String {
    format!("{} {}", scheme.name().to_uppercase(), direction.name())
}

fn shaped(options: &Options, goodput: &Goodput, report: &mut Report) {
    let mut rows = Vec::new();
    for (case, links, bytes_per_second) in SHAPED.into_iter().filter(|(c, ..)| options.wants(c)) {
        let bytes = bytes_per_second * u64::from(options.seconds);
        for scheme in SCHEMES {
            eprintln!("{case}, {}", scheme.name());
            let trials: Vec<_> =
                links.iter().flat_map(|l| Direction::ALL.map(|d| (l, d))).collect();
            let race = |&(&(link, scenario), direction): &(&Link, Direction)| {
                let rates =
                    Rig::new(scheme, scenario, bytes).race(goodput, direction, options.rounds);
                (link, transfer_name(scheme, direction), rates)
            };
            // At 100 Mbit/s the transfers cost so little CPU that they run side by side.
            for together in trials.chunks(if links.len() > 1 { trials.len() } else { 1 }) {
                thread::scope(|scope| {
                    let threads: Vec<_> =
                        together.iter().map(|t| scope.spawn(|| race(t))).collect();
                    rows.extend(threads.into_iter().map(|thread| thread.join().expect("a trial")));
                });
            }
        }
    }
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|(link, ..)| (link.contains('G'), link.len()));
    let mut table = rate_table("Difference");
    for (link, transfer, (ours, theirs)) in rows {
        let percent = 100.0 * (ours / theirs - 1.0);
        let met = percent.abs() <= ALLOWED_PERCENT;
        let verdict = report.verdict(&format!("{transfer} on {link}"), met);
        let [ours, theirs] = [ours, theirs].map(|rate| format!("{:.1}", rate / 1e6));
        let judged = [format!("{percent:+.1}%"), format!("{ALLOWED_PERCENT}% {verdict}")];
        table.row([link.into(), transfer, ours, theirs].into_iter().chain(judged));
    }
    report.heading("File transfers on shaped links");
    report.print(format!("The median of {} transfers of the same file.", options.rounds));
    report.print(table);
}

fn unshaped(options: &Options, goodput: &Goodput, report: &mut Report) {
    let bytes = UNSHAPED_BYTES_PER_SECOND * u64::from(options.seconds);
    let mut table = rate_table("Ratio");
    for scheme in SCHEMES {
        eprintln!("files-unshaped, {}", scheme.name());
        let rig = Rig::new(scheme, "routers=0", bytes);
        for direction in Direction::ALL {
            let (ours, theirs) = rig.race(goodput, direction, options.rounds);
            let (transfer, ratio) = (transfer_name(scheme, direction), ours / theirs);
            let verdict = report.verdict(&format!("{transfer}, unshaped"), ratio >= 1.0);
            let [ours, theirs] = [ours, theirs].map(|rate| format!("{:.0}", rate / 1e6));
            let judged = [format!("{ratio:.2}×"), format!("1.0× {verdict}")];
            table.row(["veth pair".into(), transfer, ours, theirs].into_iter().chain(judged));
        }
    }
    report.heading("File transfers, unshaped");
    report.print(format!(
        "The median of {} transfers of {} MB.",
        options.rounds,
        bytes / 1_000_000
    ));
    report.print(table);
}

/// The kernel keeps the peak, but only while the process lives, so it is read until the end.
fn peak_memory_bytes(process: &Process) -> u64 {
    let mut peak = 0;
    while process.try_wait_within(Duration::ZERO).is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", process.id()));
        let kibibytes = |text: String| -> Option<u64> {
            text.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
        };
        peak = peak.max(1024 * status.ok().and_then(kibibytes).unwrap_or(0));
        thread::sleep(Duration::from_millis(1));
    }
    process.wait().success();
    peak
}

fn memory(goodput: &Goodput, report: &mut Report) {
    let mut table = Table::new(["Transfer", "100 MB", "10 GB", "Target"]);
    let downloads = SCHEMES.map(|scheme| (scheme, Direction::Down, "huge"));
    // Only SFTP can upload 10 GB without storing it.
    for (scheme, direction, name) in
        [(Scheme::Sftp, Direction::Up, "")].into_iter().chain(downloads)
    {
        let transfer = transfer_name(scheme, direction);
        eprintln!("files-memory, {transfer}");
        let server = FileServer::start(scheme, &Host::local(), "");
        server.add_sparse_file("huge", 10_000_000_000);
        let [small, large] = ["100MB", "10GB"].map(|size| {
            let (url, way) = (server.url(name), direction.name());
            let args = format!("test {url} --{way} --bytes {size} --json --no-save");
            peak_memory_bytes(&Process::spawn(&mut server.client(goodput, args)))
        });
        let verdict =
            report.verdict(&format!("memory of {transfer}"), large <= small + ALLOWED_GROWTH_BYTES);
        let [small, large] = [small, large].map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6));
        table.row([transfer, small, large, format!("flat {verdict}")]);
    }
    report.heading("Memory of file transfers");
    report.print("goodput's peak resident memory. Flat means that it grows by less than 1 MiB.");
    report.print(table);
}

pub fn run(options: &Options, goodput: &Goodput, report: &mut Report) {
    shaped(options, goodput, report);
    if options.wants("files-unshaped") {
        unshaped(options, goodput, report);
    }
    if options.wants("files-memory") {
        memory(goodput, report);
    }
}
