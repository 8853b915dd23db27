//! Requests and responses on one connection, beside sockperf and iperf2's bounceback.

use crate::{
    Pair, ceiling,
    contender::{Contender, Sample},
    race::{Race, Score},
    ratio::Target::AtLeast,
};
use lab::{
    Goodput, Output,
    bench::{Load, Tool},
    free_port,
};

fn sample(output: Output, rate: impl Fn(&str) -> Option<f64>) -> Result<Sample, String> {
    let rate = rate(&output.stdout).ok_or_else(|| format!("no result: {output:?}"))?;
    Ok(Sample { rate, cpu_seconds: None })
}

fn sockperf<'a>(flags: &'static str, pair: &'a Pair) -> Contender<'a> {
    Contender::new(format!("sockperf `--tcp {flags}`").replace(" `--tcp `", ""), move |seconds| {
        let port = free_port();
        let both = format!("--tcp -i {} -p {port} {flags}", pair.server.ipv4());
        let server = pair.server.spawn(format!("sockperf server {both}"));
        server.wait_for_tcp(port);
        sample(pair.client.run(format!("sockperf ping-pong {both} -t {seconds}")), |text| {
            let line = text.lines().find(|line| line.contains("[Valid Duration]"))?;
            let field =
                |name| line.split(name).nth(1)?.split([' ', ';']).next()?.parse::<f64>().ok();
            Some(field("ReceivedMessages=")? / field("RunTime=")?)
        })
    })
}

fn bounceback<'a>(flags: &'static str, pair: &'a Pair) -> Contender<'a> {
    Contender::new(format!("{} `--bounceback{flags}`", Tool::iperf2().name()), move |seconds| {
        let server = Tool::iperf2().serve(&pair.server, &Load::default());
        let to = format!("-c {} -p {} -t {seconds}", pair.server.ipv4(), server.port);
        let output =
            pair.client.run(format!("iperf {to} --bounceback --bounceback-period 0{flags}"));
        sample(output, |text| text.split_once(" rps")?.0.rsplit(' ').next()?.parse().ok())
    })
}

pub fn race<'a>(goodput: &'a Goodput, pair: &'a Pair) -> Race<'a> {
    let mut race = Race::new(Score::Transactions);
    let ours = race.enter(Contender::new("goodput".into(), |seconds| {
        let server = goodput.on(&pair.server).serve("");
        let test = format!(
            "test {}:{} --rr --time {seconds} --json --no-save",
            pair.server.ipv4(),
            server.port
        );
        sample(goodput.on(&pair.client).run(test), |text| {
            Some(serde_json::from_str::<model::Run>(text).ok()?.transactions?.per_second)
        })
    }));
    let bounces = ["", " --bounceback-no-quickack"].map(|flags| bounceback(flags, pair));
    race.compare(
        ours,
        [sockperf("", pair), sockperf("--nonblocked", pair)].into_iter().chain(bounces),
        Some(AtLeast(1.1)),
    );
    if pair.is_pinned() {
        race.compare(ours, [ceiling::round_trips(pair)], None);
    }
    race
}
