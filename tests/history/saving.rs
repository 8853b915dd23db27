use crate::support::*;
use lab::{Goodput, GoodputServer, Signal};
use model::{Role, Run};
use std::fs;

fn test_of(server: &GoodputServer) -> String {
    format!("test 127.0.0.1:{} --bytes 256K", server.port)
}

fn served() -> (Goodput, GoodputServer) {
    let goodput = lab::goodput!();
    let server = goodput.serve("");
    (goodput, server)
}

#[test]
fn a_test_is_stored_as_it_was_printed_unless_told_not_to() {
    let (goodput, server) = served();
    goodput.run(test_of(&server) + " --no-save").success();
    assert!(!goodput.history().exists());
    let run: Run = goodput.run(test_of(&server) + " --label x --tag a=b --json").success().parse();
    assert_eq!(stored(&goodput), [run]);
}

#[test]
fn one_line_compares_a_run_with_its_own_paths_past() {
    let (goodput, server) = served();
    let printed = |flags: &str| {
        let output = goodput.run(test_of(&server) + flags).success();
        output.stdout + &output.stderr
    };
    assert_says(&printed(""), "first run of its kind");
    assert_says(&printed(" --down"), "first run of its kind");
    assert_says(&printed(" --streams 2"), "first run of its kind");
    assert_says(&printed(""), "the one earlier run on this path");
    assert_says(&printed(""), "the median of 2 earlier runs on this path");
}

#[test]
fn the_default_file_is_in_the_data_folder() {
    let (goodput, server) = served();
    let mut command = goodput.command(test_of(&server));
    command.env_remove("GOODPUT_HISTORY").env_remove("XDG_DATA_HOME").env("HOME", goodput.folder());
    lab::run(&mut command).success();
    assert!(goodput.folder().join(".local/share/goodput/history.db").exists());
}

#[test]
fn a_server_stores_its_runs_when_asked() {
    let goodput = lab::goodput!();
    let server = goodput.serve("--save");
    goodput.run(test_of(&server) + " --no-save").success();
    let run = lab::wait_for("the server's run", || stored(&goodput).pop());
    assert_eq!((run.role, run.up.unwrap().total.received_bytes), (Role::Server, Some(256 << 10)));
}

#[test]
fn an_unusable_history_costs_a_warning_and_is_left_untouched() {
    let (goodput, server) = served();
    let mut newer = fs::read(with_runs(&[run("a", 0, 1.0)]).history()).unwrap();
    // SQLite keeps `user_version` at this offset of its header.
    newer[60..64].copy_from_slice(&99u32.to_be_bytes());
    let notes = "my notes\n".repeat(100).into_bytes();
    for (content, words) in [(newer, "newer goodput"), (notes, "not a history file")] {
        fs::write(goodput.history(), &content).unwrap();
        let output = goodput.run(test_of(&server) + " --json").success();
        let run: Run = output.parse();
        assert!(run.is_complete() && run.warnings.iter().any(|w| w.code == "not-saved"));
        assert_says(&output.stderr, words);
        for command in ["history list", "history delete a", "predict 127.0.0.1 --size 1G"] {
            assert_says(&goodput.run(command).expect_code(1).stderr, words);
        }
        assert!(fs::read(goodput.history()).unwrap() == content, "the file was changed");
    }
    let mut command = goodput.command(test_of(&server));
    command.env("GOODPUT_HISTORY", goodput.history().join("below-a-file"));
    assert_says(&lab::run(&mut command).success().stderr, "not saved");
}

#[test]
fn writers_that_start_together_on_a_new_file_all_get_in() {
    let (goodput, server) = served();
    let tests: Vec<_> = (0..8).map(|_| goodput.spawn(test_of(&server) + " --json")).collect();
    let mut printed: Vec<_> =
        tests.iter().map(|test| test.wait().success().parse::<Run>().id).collect();
    let mut kept = listed(&goodput, "");
    printed.sort();
    kept.sort();
    assert_eq!(kept, printed);
}

#[test]
fn a_run_whose_result_was_printed_survives_a_kill() {
    let (goodput, server) = served();
    for runs in 1..=3 {
        let test = goodput.spawn(test_of(&server) + " --json-stream");
        test.wait_for_line("\"finished\"");
        test.stop(Signal::Kill);
        assert_eq!(stored(&goodput).len(), runs);
    }
}

#[test]
fn a_kill_in_the_middle_of_a_write_loses_nothing_stored_before() {
    let earlier = run("earlier", 100, 1.0);
    let goodput = with_runs(std::slice::from_ref(&earlier));
    let line = serde_json::to_string(&run("NEW", 0, 1.0)).unwrap() + "\n";
    let file = goodput.folder().join("many.jsonl");
    let lines: String = (0..2500).map(|n| line.replace("NEW", &format!("r{n}"))).collect();
    fs::write(&file, lines).unwrap();
    let command = format!("history import {}", file.display());
    let import = goodput.spawn(&command);
    let journal = format!("{}-journal", goodput.history().display());
    lab::wait_until("a write", || fs::exists(&journal).unwrap() || !import.is_running());
    import.stop(Signal::Kill);
    assert_eq!(goodput.run("history show earlier --json").success().parse::<Run>(), earlier);
    goodput.run(&command).success();
    assert_eq!(listed(&goodput, "").len(), 2501);
}

#[test]
fn rerun_repeats_the_target_settings_and_names() {
    let (goodput, server) = served();
    let test = test_of(&server) + " --down --streams 2 --label x --tag a=b --json";
    let first: Run = goodput.run(test).success().parse();
    let second: Run = goodput.run("history rerun last --json").success().parse();
    assert_eq!(second.request(), first.request());
    assert!(second.is_complete());
    assert_eq!(listed(&goodput, ""), [second.id, first.id]);
}

#[test]
fn rerun_does_not_let_an_imported_run_name_local_files() {
    let (goodput, server) = served();
    let file = goodput.folder().join("precious");
    fs::write(&file, "keep").unwrap();
    let mut run: Run = goodput.run(test_of(&server) + " --down --no-save --json").success().parse();
    run.plan.output = Some(file.clone());
    import(&goodput, serde_json::to_string(&run).unwrap(), "").success();
    assert_says(&goodput.run("history rerun last").success().stderr, "--output");
    assert_eq!(fs::read_to_string(file).unwrap(), "keep");
}
