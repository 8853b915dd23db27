//! Field case 14: a slow UDP sender sleeps between datagrams instead of spinning.

use analysis::stats::summarize;
use lab::{
    Goodput,
    bench::{Options, Report, Table},
};

const MAX_PERCENT: f64 = 2.0;

pub fn run(options: &Options, goodput: &Goodput, report: &mut Report) {
    let server = goodput.serve("");
    let mut table = Table::new(["Protocol", "Median, % of a core", "Range", "Target"]);
    for (scheme, port) in
        [("iperf3", server.port), ("iperf2", server.iperf2_port), ("nuttcp", server.nuttcp_port)]
    {
        let test = format!(
            "test {scheme}://127.0.0.1:{port} --udp --rate 1M --time {} --json --no-save",
            options.seconds
        );
        let measure = |_| {
            let run: model::Run = goodput.run(&test).success().parse();
            run.client.cpu.expect("the client's CPU use").total_percent
        };
        let percents: Vec<_> = (0..options.rounds).map(measure).collect();
        let percents = summarize(&percents).expect("at least one round");
        let target = format!("under {MAX_PERCENT}%");
        let what = format!("{target} of a core for 1 Mbit/s of UDP over {scheme}");
        let verdict = report.verdict(&what, percents.median < MAX_PERCENT);
        table.row([
            scheme.into(),
            format!("{:.2}", percents.median),
            format!("{:.2}-{:.2}", percents.min, percents.max),
            format!("{target}, {verdict}"),
        ]);
    }
    report.print(table);
}
