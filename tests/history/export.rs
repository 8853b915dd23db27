use crate::support::*;
use model::{Basis, Interval, Link, Run, Transport, UdpStats};
use std::fs;

const LABELS: [&str; 7] = ["=1+1", "@SUM(A1)", " -2", "'=x", "'tis", "a,\"b\";=c", "Büro 東京"];

fn varied_runs() -> Vec<Run> {
    let labelled = LABELS.iter().zip(1..).map(|(label, n)| {
        changed(run(&format!("r{n}"), 20 - n, 941.123_456_789), |run| {
            run.label = Some(label.to_string());
            run.tags.insert("k=;".into(), label.to_string());
            run.plan.window_bytes = Some(65_536);
            let (interface, network) = ("eth0".into(), Some("10.0.0.0/24".into()));
            run.client.link = Some(Link { interface, network, ..Link::default() });
        })
    });
    let mut runs: Vec<_> = labelled.collect();
    (runs[0].up, runs[0].error) = (None, Some("refused\nby the server".into()));
    runs[0].error_code = Some(model::ErrorCode::Refused);
    (runs[1].down, runs[1].cut_short) = (runs[1].up.clone(), true);
    runs[2].plan.transport = Transport::Udp;
    runs[2].up.as_mut().unwrap().total.udp = Some(UdpStats { lost: Some(0), ..Default::default() });
    runs
}

fn csv_of(runs: &[Run]) -> String {
    with_runs(runs).run("history export --format csv").success().stdout
}

#[test]
fn json_lines_come_back_whole_and_a_second_import_adds_nothing() {
    let runs = varied_runs();
    let lines = with_runs(&runs).run("history export").success().stdout;
    let goodput = lab::goodput!();
    assert_eq!(import(&goodput, &lines, "--json").success().json()["imported"], runs.len());
    let again = import(&goodput, utf16(&lines), "--json").success().json();
    assert_eq!((again["imported"].as_u64(), again["already_stored"].as_u64()), (Some(0), Some(7)));
    assert_eq!(stored(&goodput), runs);
    assert_eq!(goodput.run("history export --json").success().parse::<Vec<Run>>(), runs);
}

#[test]
fn csv_comes_back_with_its_totals_settings_and_text() {
    let mut runs = varied_runs();
    let csv = csv_of(&runs);
    runs.iter_mut().for_each(|run| run.imported_from = Some("goodput-csv".into()));
    assert_eq!(imported(&csv), runs);
    assert_eq!(imported(utf16(&format!("My runs\n\n{csv}\n{csv}"))), runs);
    assert_eq!(imported(csv_of(&[])), []);
    let padded = "ID, Time, Target, Label\na, 2025-03-01T10:00Z, nas, before\n";
    assert_eq!(imported(padded)[0].label.as_deref(), Some("before"));
}

#[test]
fn no_csv_cell_is_a_formula_whichever_delimiter_a_spreadsheet_expects() {
    let csv = csv_of(&varied_runs());
    let mut quoted = false;
    let cells = csv.split(|c| {
        quoted ^= c == '"';
        !quoted && ",;\t\n".contains(c)
    });
    assert_says(&csv, ",'=1+1,");
    for cell in cells.map(|cell| cell.trim_start_matches('"')) {
        assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']), "{cell}");
    }
    assert_says(
        &csv_of(&[changed(run("a", 0, 1.0), |r| r.label = Some("a;=b".into()))]),
        "\"a;=b\"",
    );
}

#[test]
fn a_whole_record_replaces_its_csv_row_but_not_the_reverse() {
    let whole = changed(run("a", 0, 8.0), |run| {
        run.up.as_mut().unwrap().intervals = vec![Interval::new(0.0, 1.0, 9, Basis::Receiver)];
    });
    let (csv, json) =
        (csv_of(std::slice::from_ref(&whole)), serde_json::to_string(&whole).unwrap());
    let goodput = lab::goodput!();
    for content in [&csv, &json, &csv] {
        import(&goodput, content, "").success();
    }
    assert_eq!(stored(&goodput), [whole]);
}

#[test]
fn a_bad_row_is_named_and_the_others_are_kept() {
    let csv = csv_of(&[run("a", 1, 1.0), run("b", 0, 2.0)]).replace("2000000.0", "fast");
    let goodput = lab::goodput!();
    let error = import(&goodput, csv, "").expect_code(1).stderr;
    assert_says(&error, "input:3: up_bits_per_second: 'fast'");
    assert_eq!(listed(&goodput, ""), ["a"]);
}

#[test]
fn what_is_no_result_is_refused_with_the_reason() {
    let goodput = lab::goodput!();
    let newer = serde_json::to_vec(&changed(run("a", 0, 1.0), |run| run.schema = 2)).unwrap();
    let negative = serde_json::to_vec(&run("a", 0, -1.0)).unwrap();
    let nested = "{\"start\":".repeat(5000);
    for (content, words) in [
        (&b""[..], "holds no result"),
        (b"{\"a\": 1}\nhello, world\n", "holds no result"),
        (b"\x1f\x8b\x08\0\0\0\0\0\x02\x03\x01", "not text"),
        (&newer, "newer goodput"),
        (&negative, "negative"),
        (nested.as_bytes(), "breaks off"),
    ] {
        assert_says(&import(&goodput, content, "").expect_code(1).stderr, words);
    }
    assert_says(&goodput.run("history import no-such-file").expect_code(1).stderr, "no-such-file");
    assert!(listed(&goodput, "").is_empty());
}

#[test]
fn a_file_takes_its_format_from_its_name_and_is_never_the_history() {
    let goodput = with_runs(&[run("a", 1, 1.0), run("b", 0, 2.0)]);
    let file = goodput.folder().join("runs.CSV");
    goodput.run(format!("history export b --output {}", file.display())).success();
    let text = fs::read_to_string(file).unwrap();
    assert_eq!(text.lines().map(|line| &line[..2]).collect::<Vec<_>>(), ["id", "b,"]);
    goodput.run(format!("history export --output {}", goodput.history().display())).expect_code(2);
    assert_says(
        &goodput.run("history export --output /dev/full").expect_code(1).stderr,
        "/dev/full",
    );
    assert_eq!(listed(&goodput, "").len(), 2);
}
