//! `mesh` beside the known truth. `docs/benchmarks.md` gives the method.

mod draw;

use lab::{
    Cluster, Goodput,
    bench::{Options, Report, Table, seeds, side_by_side},
};
use model::mesh::Mesh;
use std::{process::ExitCode, time::Duration};

const LIMIT: Duration = Duration::from_secs(900);
const SIDE_BY_SIDE: usize = 9;
/// TCP's payload in a full frame.
const PAYLOAD_SHARE: f64 = 1448.0 / 1514.0;

type Case = fn(&Goodput, &Options, &mut Report);

fn main() -> ExitCode {
    let options = Options::from_args(&["suspects", "scale", "together"], 3, 1);
    let (goodput, mut report) = (lab::goodput!(), Report::start());
    let cases: [(_, Case); 3] = [("suspects", suspects), ("scale", scale), ("together", together)];
    for (_, case) in cases.into_iter().filter(|(name, _)| options.wants(name)) {
        case(&goodput, &options, &mut report);
    }
    report.finish()
}

fn suspects(goodput: &Goodput, options: &Options, report: &mut Report) {
    let trial = |seed| {
        let drawn = draw::cluster(seed);
        let cluster = Cluster::new(drawn.hosts, drawn.port_rate, drawn.congestion, &drawn.faults);
        let _servers = cluster.serve(goodput);
        let args = format!(
            "mesh {} --time {} --json --no-save",
            cluster.names().join(" "),
            options.seconds
        );
        let output = cluster.control(goodput, &args).wait_within(LIMIT);
        let found = drawn.found(&output.parse());
        let is_right = found == drawn.expected();
        eprintln!("{seed}: {:.0?}, {} hosts, {found:?}", output.elapsed, drawn.hosts);
        if !is_right {
            let file = std::env::temp_dir().join(format!("mesh-{seed}.json"));
            std::fs::write(&file, &output.stdout).expect("keeping the mesh");
            eprintln!("  NOT RIGHT: {drawn:?}; see {}", file.display());
        }
        (drawn.faults.len(), is_right)
    };
    // The largest first, so that none is left running alone.
    let mut seeds = Vec::from_iter(seeds().unwrap_or(0..50));
    seeds.sort_by_key(|seed| std::cmp::Reverse(draw::cluster(*seed).hosts));
    let trials = side_by_side(seeds, SIDE_BY_SIDE, |_| false, trial);
    let mut table = Table::new(["Planted faults", "Clusters", "Exactly right"]);
    for faults in 0..=3 {
        let own = trials.iter().filter(|trial| trial.0 == faults);
        table.row(
            [faults, own.clone().count(), own.filter(|trial| trial.1).count()]
                .map(|count| count.to_string()),
        );
    }
    let right = trials.iter().filter(|trial| trial.1).count();
    let share = report.verdict("suspects", 100 * right >= 95 * trials.len());
    let healthy =
        report.verdict("healthy clusters", trials.iter().all(|trial| trial.0 > 0 || trial.1));
    report.heading("Suspects");
    report.print(table);
    report.print(format!(
        "{right} of {} right; 95% is {share}. No suspect in a healthy cluster: {healthy}.",
        trials.len()
    ));
}

fn scale(goodput: &Goodput, _: &Options, report: &mut Report) {
    let cluster = Cluster::new(64, 10_000_000, "cubic", &[]);
    let _servers = cluster.serve(goodput);
    let controller =
        cluster.control(goodput, &format!("mesh {} --time 1 --json", cluster.names().join(" ")));
    let mut peak = 0;
    let output = loop {
        peak = controller.usage().peak_rss_bytes_if_alive().unwrap_or(peak);
        if let Some(output) = controller.try_wait_within(Duration::from_millis(10)) {
            break output.success();
        }
    };
    let (mesh, seconds, megabytes): (Mesh, _, _) =
        (output.parse(), output.elapsed.as_secs_f64(), peak as f64 / 1e6);
    let (time, memory) =
        (report.verdict("time", seconds < 180.0), report.verdict("memory", megabytes < 100.0));
    report.heading("64 hosts");
    report.print(format!(
        "{} pairs in {seconds:.0} s (3 minutes: {time}), with the controller at {megabytes:.0} MB (100 MB: {memory}). \
         {} ran again alone, and there were {} suspects.",
        mesh.pairs.len(),
        mesh.pairs.iter().filter(|pair| pair.runs_alone > 0).count(),
        mesh.suspects.len()
    ));
}

fn together(goodput: &Goodput, options: &Options, report: &mut Report) {
    let mut table = Table::new(["Port", "Flags", "Error of the total", "Starts within", "1%"]);
    for (megabits, congestion, flags) in [
        (20, "cubic", "--to HUB"),
        (100, "bbr", "--to HUB"),
        (500, "cubic", "--to HUB --streams 4"),
        (100, "cubic", "--from HUB"),
    ] {
        let cluster = Cluster::new(9, megabits * 1_000_000, congestion, &[]);
        let (_servers, names) = (cluster.serve(goodput), cluster.names());
        let args = format!(
            "mesh {} {} --time 5 --json --no-save",
            names.join(" "),
            flags.replace("HUB", &names[0])
        );
        let meshes = Vec::from_iter(
            (0..options.rounds)
                .map(|_| cluster.control(goodput, &args).wait().success().parse::<Mesh>()),
        );
        let error = |mesh: &Mesh| {
            100.0
                * (mesh.total_bits_per_second.expect("a total")
                    / (megabits as f64 * 1e6 * PAYLOAD_SHARE)
                    - 1.0)
        };
        let errors = Vec::from_iter(meshes.iter().map(error));
        let spread = meshes
            .iter()
            .filter_map(|mesh| Some(mesh.together?.start_spread_seconds))
            .fold(0.0, f64::max);
        table.row([
            format!("{megabits} Mbit/s, {congestion}"),
            format!("`{flags}`"),
            Vec::from_iter(errors.iter().map(|error| format!("{error:+.2}%"))).join(", "),
            format!("{:.0} ms", spread * 1e3),
            report.verdict("the total", errors.iter().all(|error| error.abs() <= 1.0)),
        ]);
    }
    report.heading("Eight together");
    report.print(table);
}
