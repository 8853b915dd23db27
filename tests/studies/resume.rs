use crate::{assert_has, list, pair};
use lab::Signal;

const SWEEP: &str = "--vary streams=1,2 --bytes 64K --repeat 2 --pause 1";

#[test]
fn an_interrupted_study_keeps_its_runs_and_resumes_from_its_id_alone() {
    let (goodput, _server, target) = pair();
    let study = goodput.spawn(format!("sweep {target} {SWEEP} --json"));
    study.wait_for_line("[1/4]");
    let out = study.stop(Signal::Interrupt).expect_code(1);
    let stopped = out.json();
    let id = stopped["id"].as_str().unwrap();
    assert_eq!(stopped["cut_short"], true);
    assert_has(&out.stderr, &[&format!("goodput sweep --resume {id}")]);

    let changed = goodput.run(format!("sweep --resume {id} --bytes 1M")).expect_code(2);
    assert_has(&changed.stderr, &["--bytes"]);
    let resumed = goodput.run(format!("sweep --resume {id} --json")).success().json();
    assert_eq!((&resumed["id"], &resumed["cut_short"]), (&stopped["id"], &false.into()));
    assert_eq!(resumed["cells"][0]["runs"][0], stopped["cells"][0]["runs"][0]);
    assert!(list(&resumed["cells"]).iter().all(|cell| cell["up"]["n"] == 2));
}

#[test]
fn a_killed_study_resumes_by_adding_to_the_same_command() {
    let (goodput, _server, target) = pair();
    let study = goodput.spawn(format!("sweep {target} {SWEEP}"));
    study.wait_for_line("[2/4]");
    study.stop(Signal::Kill);
    let out = goodput.run(format!("sweep {target} {SWEEP} --resume last --json")).success();
    assert!(!out.stderr.contains("[2/4]"), "{}", out.stderr);
    assert!(list(&out.json()["cells"]).iter().all(|cell| list(&cell["runs"]).len() == 2));
}

#[test]
fn a_study_that_is_not_saved_cannot_be_resumed() {
    let (goodput, _server, target) = pair();
    goodput.run(format!("test {target} --bytes 64K --repeat 1 --no-save")).success();
    assert_has(&goodput.run("test --resume last").expect_code(1).stderr, &["study"]);
}

#[test]
fn an_unwritable_history_costs_one_warning() {
    let (goodput, _server, target) = pair();
    std::fs::create_dir(goodput.history()).unwrap();
    let out = goodput.run(format!("test {target} --bytes 64K --repeat 2 --json")).success();
    assert_eq!(out.json()["cells"][0]["up"]["n"], 2);
    assert_eq!(out.stderr.matches("not saved").count(), 1, "{}", out.stderr);
}
