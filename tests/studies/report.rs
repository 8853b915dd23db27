use crate::{assert_has, number, pair};
use history::Store;
use lab::Goodput;
use model::{Basis, Flow, Interval, Measure, Request, Role, Run};
use std::fs;

/// Stores a run up to `target` at noon of that day of March, with `tags` as "name=value,...".
fn store(goodput: &Goodput, target: &str, day: u32, tags: &str, megabits: f64) {
    let tags = tags.split(',').filter_map(|tag| tag.split_once('='));
    let request = Request {
        target: target.parse().unwrap(),
        tags: tags.map(|(name, value)| (name.into(), value.into())).collect(),
        ..Request::default()
    };
    let store = Store::open(&goodput.history()).unwrap();
    let count = store.count(&Default::default()).unwrap();
    let time = format!("2026-03-{day:02}T12:00:{count:02}Z").parse().unwrap();
    let mut run = Run::new(format!("run{count:02}"), time, Role::Client, "laptop".into(), &request);
    run.up = Some(Flow {
        total: Measure { bits_per_second: megabits * 1e6, seconds: 1.0, ..Measure::default() },
        intervals: vec![Interval::new(0.0, 1.0, (megabits * 125e3) as u64, Basis::Receiver)],
        ..Flow::default()
    });
    store.save(&run).unwrap();
}

fn report(goodput: &Goodput, flags: &str) -> String {
    lab::run(goodput.command(format!("report {flags}")).env("TZ", "UTC")).success().stdout
}

fn two_bands() -> Goodput {
    let goodput = lab::goodput!();
    for (target, band, rates) in [
        ("ftp://nas/big", "5GHz", [99.0, 100.0, 101.0]),
        ("iperf3://nas", "5GHz", [109.0, 110.0, 111.0]),
        ("ftp://nas/big", "2.4GHz", [30.0, 40.0, 50.0]),
        ("iperf3://nas", "2.4GHz", [31.0, 41.0, 51.0]),
    ] {
        for rate in rates {
            store(&goodput, target, 1, &format!("adapter=usb,band={band}"), rate);
        }
    }
    goodput
}

#[test]
fn by_tags_gives_each_targets_mean_and_its_difference_from_the_first() {
    let goodput = two_bands();
    store(&goodput, "elsewhere", 1, "", 1.0);
    // The margins are 4.3027 × stddev / √3.
    assert_has(
        &report(&goodput, "--by adapter,band"),
        &[
            "| adapter | band | ftp | iperf3 | vs ftp |",
            "| usb | 5GHz | 100.0 ± 2.5 | 110.0 ± 2.5 | +10.0% (beyond noise) |",
            "| usb | 2.4GHz | 40.00 ± 24.84 | 41.00 ± 24.84 | +2.50% (within noise) |",
        ],
    );
    assert_has(&report(&goodput, "--by band --unit MB/s"), &["in MB/s", "| 5GHz | 12.50 ± 0.31 |"]);
    let csv = report(&goodput, "--by band --format csv");
    assert_has(&csv, &["tag_band,direction,n,failed,mean_bits", "nas,5GHz,up,3,0,110000000,"]);
    assert_eq!(csv.lines().count(), 5);
}

#[test]
fn a_mean_over_different_paths_is_pointed_out() {
    let goodput = two_bands();
    let store = Store::open(&goodput.history()).unwrap();
    store
        .save(&Run { id: "other".into(), source: "desktop".into(), ..store.run("run00").unwrap() })
        .unwrap();
    assert_has(
        &report(&goodput, "--by band"),
        &["band=5GHz, ftp: this mean pools runs made over different paths"],
    );
}

#[test]
fn history_is_by_day_and_never_pools_paths() {
    let goodput = lab::goodput!();
    for (day, rate) in [(1, 90.0), (1, 94.0), (1, 10.0), (3, 50.0)] {
        store(&goodput, "nas", day, "", rate);
    }
    store(&goodput, "router", 3, "", 900.0);
    let days = ["| 2026-03-01 | 3 | 90.00 | 10.00 | 94.00 |", "| 2026-03-03 | 1 | 50.00 |"];
    assert_has(&report(&goodput, ""), &days);
    let svg = report(&goodput, "--target nas --plot history --format svg");
    assert_has(&svg, &["rate (Mbit/s)", "2026-03-01: 90.00 Mbit/s, 3 runs"]);
    assert!(!svg.contains("router"));
}

#[test]
fn a_sweep_becomes_a_self_contained_page_with_every_plot_and_the_same_figures() {
    let (goodput, _server, target) = pair();
    let line =
        format!("sweep {target} --vary length=8K,64K --vary streams=1,2 --time 100ms --rate 20M");
    let series = goodput.run(line + " --repeat 2 --json").success().json();
    let (id, file) = (series["id"].as_str().unwrap(), goodput.folder().join("sweep.HTML"));
    report(&goodput, &format!("{id} --output {}", file.display()));
    let page = fs::read_to_string(file).unwrap();
    let plots =
        ["Rate up by length<", "by length and streams", "Spread of the", "Throughput over time"];
    assert_has(&page, &plots);
    assert_has(&page, &["length (bytes)", "rate (Mbit/s)", "time (s)", "prefers-color-scheme"]);
    for unwanted in ["<script", "src=", "href=", "url(", "NaN"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    let mean = number(&series["cells"][3]["up"]["mean"]);
    assert_has(&report(&goodput, "last --format csv"), &[&format!(",64K,2,up,2,0,{mean},")]);
}

#[test]
fn users_text_stays_text_in_every_format() {
    let goodput = lab::goodput!();
    for value in ["<img src=x>&\"", "=1+1|[a](b)"] {
        store(&goodput, "nas", 1, &format!("<b>={value},kind={value}"), 5.0);
    }
    for flags in
        ["--format html", "--by <b>,kind --format html", "--by <b>,kind --format svg", "--by <b>"]
    {
        let text = report(&goodput, &format!("{flags} --title <b>"));
        assert_has(&text, &["&lt;img src=x"]);
        assert!(!text.contains("<img") && !text.contains("<b>"), "{flags}: {text}");
    }
    assert_has(&report(&goodput, "--by kind"), &[r"| =1+1\|\[a\](b) |"]);
    assert_has(&report(&goodput, "--by kind --format csv"), &[",'=1+1", r#","<img src=x>&""","#]);
}

#[test]
fn what_cannot_be_reported_is_refused_and_no_file_is_harmed() {
    assert_has(&lab::goodput!().run("report").expect_code(1).stderr, &["no stored run"]);
    let goodput = two_bands();
    let (kept, history) = (goodput.folder().join("kept.svg"), goodput.history());
    fs::write(&kept, "earlier").unwrap();
    for (flags, code, words) in [
        (format!("nothing --output {}", kept.display()), 1, "nothing"),
        (format!("--plot curve --output {}", kept.display()), 1, "needs a sweep"),
        (format!("--format csv --output {}", history.display()), 2, "the history itself"),
        (format!("--output {}/page.html", kept.display()), 1, "cannot write"),
        ("--output report.pdf".into(), 2, ".html"),
        ("--by colour".into(), 1, "they have adapter, band"),
        ("run00 --tag band".into(), 2, "not both"),
    ] {
        assert_has(&goodput.run(format!("report {flags}")).expect_code(code).stderr, &[words]);
    }
    assert_eq!(fs::read_to_string(kept).unwrap(), "earlier");
}

#[test]
fn a_diagnosis_is_reported_with_its_findings_and_commands() {
    use model::diagnosis::{Cause, Diagnosis, Finding, Verdict};
    let goodput = two_bands();
    let request = Request { target: "nas".parse().unwrap(), ..Request::default() };
    let time = "2026-03-09T12:00:00Z".parse().unwrap();
    let mut diagnosis = Diagnosis::new("d1".into(), time, "laptop".into(), &request);
    diagnosis.conclusion.verdict = Verdict::Faulty;
    diagnosis.conclusion.down_bits_per_second = Some(42e6);
    diagnosis.conclusion.not_checked = vec!["UDP is blocked.".into()];
    diagnosis.conclusion.findings = vec![Finding {
        cause: Cause::ReceiveWindow,
        note: false,
        direction: Some(model::Direction::Down),
        summary: "The window is too small".into(),
        evidence: "256 KiB at 50 ms.".into(),
        gain: None,
        expected_bits_per_second: None,
        advice: "Raise it:\n    echo 1 > <file>".into(),
        commands: Vec::new(),
    }];
    Store::open(&goodput.history()).unwrap().save_diagnosis(&diagnosis).unwrap();
    for selection in ["d1", "last", "--target nas"] {
        assert_has(
            &report(&goodput, selection),
            &[
                "The path has a fault: 42.0 Mbit/s down.",
                "### 1. The window is too small (receive-window, down)",
                "Raise it:\n\n    echo 1 > <file>\n",
                "- Not checked: UDP is blocked.",
            ],
        );
    }
    assert_has(&report(&goodput, "d1 --format html"), &["<pre>echo 1 &gt; &lt;file&gt;</pre>"]);
    assert_has(&goodput.run("report d1 --format csv").expect_code(2).stderr, &["HTML or Markdown"]);
}
