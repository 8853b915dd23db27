use crate::support::*;
use lab::Goodput;
use model::{Hop, Route, Run, diagnosis::Diagnosis};
use serde_json::json;

fn three_runs() -> Goodput {
    let named = |id, time: &str, target: &str, label: &str, band: &str| {
        changed(run(id, 0, 100.0), |run| {
            run.time = time.parse().unwrap();
            run.target = target.parse().unwrap();
            run.label = Some(label.into());
            run.tags.insert("band".into(), band.into());
        })
    };
    with_runs(&[
        named("aa1", "2025-03-01T10:00:00Z", "nas", "before", "2.4"),
        named("aa2", "2025-03-02T23:30:00Z", "ftp://NAS/big", "';DROP%", "5"),
        named("bb1", "2025-03-03T10:00:00Z", "nas2:5202", "before", "5"),
    ])
}

#[test]
fn an_empty_history_lists_nothing_and_is_not_created() {
    let goodput = lab::goodput!();
    assert_says(&goodput.run("history").success().stdout, "No runs");
    assert!(listed(&goodput, "").is_empty());
    assert!(!goodput.history().exists());
}

#[test]
fn filters_choose_by_target_label_tag_and_date() {
    let goodput = three_runs();
    for (flags, ids) in [
        ("", "bb1 aa2 aa1"),
        ("--limit 1", "bb1"),
        ("--target nas", "aa2 aa1"),
        ("--target ftp://nas", "aa2"),
        ("--target ftp://nas/other", ""),
        ("--target 127.0.0.1:5202", "bb1"),
        ("--label before", "bb1 aa1"),
        ("--label ';DROP%", "aa2"),
        ("--label %", ""),
        ("--tag band=5 --label before", "bb1"),
        ("--tag band", "bb1 aa2 aa1"),
        ("--since 2025-03-02T00:00Z --until 2025-03-02T23:30Z", "aa2"),
        ("--since 7d", ""),
    ] {
        assert_eq!(listed(&goodput, flags).join(" "), ids, "{flags}");
    }
    assert_says(&goodput.run("history --since 01/02/2025").expect_code(2).stderr, "2026-03-01");
}

#[test]
fn a_date_is_a_whole_local_day() {
    let goodput = three_runs();
    let mut command = goodput.command("history --since 2025-03-03 --until 2025-03-03");
    let list = lab::run(command.env("TZ", "EET-2")).success().stdout;
    assert_says(&list, "2 runs");
    assert_says(&list, "2025-03-03 01:30");
}

#[test]
fn a_long_list_says_what_it_leaves_out_and_json_has_all() {
    let runs: Vec<_> = (0..35).map(|n| run(&format!("r{n}"), n, 1.0)).collect();
    let goodput = lab::goodput!();
    history::Store::open(&goodput.history()).unwrap().import(&runs).unwrap();
    assert_says(&goodput.run("history list").success().stdout, "30 of 35 runs");
    assert_eq!(listed(&goodput, "").len(), 35);
}

#[test]
fn an_id_may_be_shortened_while_it_names_one_run() {
    let goodput = three_runs();
    let shown = |id| goodput.run(format!("history show {id} --json"));
    assert_eq!(shown("b").success().parse::<Run>().id, "bb1");
    assert_eq!(shown("last").success().parse::<Run>().id, "bb1");
    assert_says(&shown("aa").expect_code(1).stderr, "aa1 and aa2");
    assert_says(shown("zz").expect_code(1).json()["error"].as_str().unwrap(), "'zz'");
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let escape = || "\x1b[2Jx".to_owned();
    let odd = changed(run("a", 1, 1.0), |run| {
        (run.label, run.source, run.error) = (Some(escape()), escape(), Some(escape()));
        run.tags.insert(escape(), escape());
        run.client.program = Some(escape());
        run.warn("code", escape());
    });
    let goodput = with_runs(&[odd, run("b", 0, 1.0)]);
    for command in ["list", "show a", "diff a b"] {
        let output = goodput.run(format!("history {command}")).success();
        assert_says(&output.stdout, "[2Jx");
        assert!(!(output.stdout + &output.stderr).contains('\x1b'), "{command}");
    }
}

#[test]
fn diff_names_what_changed_in_settings_route_and_result() {
    let via = |address: &str| {
        let hop = Hop { ttl: 1, address: address.parse().ok(), ..Hop::default() };
        Some(Route { hops: vec![hop], ..Route::default() })
    };
    let first = changed(run("a", 1, 100.0), |run| run.route = via("10.0.0.1"));
    let second = changed(run("b", 0, 50.0), |run| {
        (run.route, run.plan.window_bytes) = (via("10.0.0.2"), Some(65_536));
    });
    let goodput = with_runs(&[first, second]);
    let diff = goodput.run("history diff a b --json").success().json();
    let changes = diff["changes"].as_array().unwrap();
    let names: Vec<_> = changes.iter().map(|change| &change["name"]).collect();
    assert_eq!(names, ["window_bytes", "hop.1", "up.bits_per_second", "up.received_bytes"]);
    assert_eq!((&changes[2]["percent"], &diff["same_path"]), (&json!(-50.0), &json!(true)));
    let text = goodput.run("history diff a b").success().stdout;
    for words in ["64.0 KiB", "10.0.0.2", "50.0 Mbit/s", "-50.0%"] {
        assert_says(&text, words);
    }
}

#[test]
fn delete_takes_all_its_ids_or_none_and_asks_before_using_a_filter() {
    let goodput = three_runs();
    goodput.run("history delete").expect_code(2);
    goodput.run("history delete aa1 zz").expect_code(1);
    assert_says(&goodput.run("history delete --tag band=5").expect_code(2).stderr, "2 runs");
    assert_eq!(listed(&goodput, "").len(), 3);
    goodput.run("history delete aa1").success();
    goodput.run("history delete --label before --yes").success();
    assert_eq!(listed(&goodput, ""), ["aa2"]);
}

#[test]
fn a_study_is_listed_shown_and_deleted_whole() {
    let goodput = with_runs(&[run("other", 1, 1.0)]);
    let server = goodput.serve("");
    let test = format!("test 127.0.0.1:{} --bytes 100K --repeat 2 --json", server.port);
    let series = goodput.run(test).success().json();
    let id = series["id"].as_str().unwrap();
    assert_eq!(goodput.run("history studies --json").success().json()[0]["runs"], 2);
    assert_eq!(listed(&goodput, &format!("--study {id}")).len(), 2);
    let shown = goodput.run(format!("history show {id} --json")).success().json();
    assert_eq!(shown["cells"], series["cells"]);
    goodput.run(format!("history delete {id}")).success();
    assert_eq!(listed(&goodput, ""), ["other"]);
    assert_eq!(goodput.run("history studies --json").success().json(), json!([]));
}

#[test]
fn a_diagnosis_is_kept_beside_the_runs_but_is_not_one() {
    let plain = run("a", 1, 80.0);
    let mut diagnosis =
        Diagnosis::new("d".into(), jiff::Timestamp::now(), "me".into(), &plain.request());
    diagnosis.conclusion.up_bits_per_second = Some(1e6);
    let goodput = with_runs(&[plain]);
    let store = history::Store::open(&goodput.history()).unwrap();
    assert!(store.save_diagnosis(&diagnosis).unwrap());
    assert_eq!(store.runs(&Default::default()).unwrap().len(), 1);
    assert_says(&goodput.run("history list").success().stdout, "diagnosis");
    assert_says(&goodput.run("history diff a d").expect_code(1).stderr, "is a diagnosis");
    assert_eq!(goodput.run("history export --format csv").success().stdout.lines().count(), 2);

    let copy = lab::goodput!();
    import(&copy, goodput.run("history export").success().stdout, "").success();
    assert_eq!(copy.run("history show d --json").success().parse::<Diagnosis>(), diagnosis);
    copy.run("history delete d").success();
    assert_eq!(listed(&copy, ""), ["a"]);
}
