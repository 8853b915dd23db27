//! The stored results on the page.

use crate::{page::Page, support::Ui};
use serde_json::json;

const LABEL: &str = "<img/src=x/onerror=\"document.title='broken'\"><b>Küche</b>";

#[test]
fn results_are_found_overlaid_edited_repeated_and_deleted() {
    let ui = Ui::start();
    let (server, page) = (ui.goodput.serve(""), Page::of(&ui));
    page.click("#to-history");
    page.has("#empty:not([hidden])");
    page.look("history-empty");
    let run = |command, flags: &str| {
        ui.goodput
            .run(format!("{command} 127.0.0.1:{} --time 0.4 --interval 0.1 {flags}", server.port))
    };
    run("sweep", "--vary rate=1M,2M --repeat 1").success();
    run("test", &format!("--rate 137M --label {LABEL} --tag band=5GHz")).success();
    run("test", "--rate 20M --min-rate 1G").expect_code(3);
    page.count("#runs li", 3);
    page.expect("#runs li:nth-child(1) .problem", "check failed");
    page.expect("#runs li:nth-child(2)", "band=5GHz");
    let names =
        "new Set([...document.querySelectorAll('#runs input')].map(box => box.ariaLabel)).size";
    assert_eq!(page.eval(names), 3);
    page.eval("document.querySelector('#runs button').focus()");
    page.press("ArrowDown", 40);
    page.press("ArrowDown", 40);
    page.press("Enter", 13);
    page.count("#runs .member", 2);
    page.has("#runs li:nth-child(3) button:focus");
    page.has("#viewer-report svg");
    page.look("history-study");

    page.click("#runs li:nth-child(1) input");
    for words in ["KÜCH", "d=5ghz 127.0"] {
        page.fill("#filter [name=search]", "nowhere");
        page.expect("#count", "No stored result matches");
        page.fill("#filter [name=search]", words);
        page.count("#runs li", 1);
    }
    page.click("#runs input");
    page.click("#overlay");
    page.expect("#viewer-report", "The upload rate fell from");
    page.look("history-overlay");
    page.click("#runs button");
    page.expect("#viewer-title", LABEL);
    page.expect("#viewer-report", "--rate 137M");
    page.look("history-run");
    assert!(page.get("#actions a", "download").contains("Küche"));
    page.click("#trend");
    page.expect("#viewer-report", "History of");
    assert_eq!(page.eval("document.querySelectorAll('#viewer-report section').length"), 1);
    page.look("history-trend");
    page.eval("history.back()");
    page.has("#again");
    page.open(page.eval("location.href").as_str().unwrap());
    page.expect("#viewer-title", LABEL);
    page.expect("#ticked", "2 ticked");
    assert_eq!(page.get("#filter [name=search]", "value"), "d=5ghz 127.0");

    page.click("#edit");
    page.fill("#editor [name=label]", "before");
    page.fill("#editor [name=tags]", "no value");
    page.click("#save");
    page.has("#editor-error:not(:empty)");
    page.look("history-edit");
    page.fill("#editor [name=tags]", "room=attic");
    page.click("#save");
    page.expect("#viewer-facts", "room=attic");
    let entry = &ui.get("history?label=before")["runs"][0];
    assert_eq!(entry["tags"], json!({"room": "attic"}));
    page.click("#again");
    page.expect("#line", "--rate 137M --label before");

    page.click("#to-history");
    page.eval("window.confirm = () => true");
    page.click("#delete");
    page.expect("#ticked", "1 ticked");
    assert_eq!(ui.get("history")["matching"], 3);
    page.eval(&format!(
        "location.hash = 'history?open={}&since=someday'",
        entry["id"].as_str().unwrap()
    ));
    page.expect("#history-error", "someday");
    page.has("#viewer-error:not(:empty)");
    assert!(!page.get("body", "innerText").contains("{\""));
}

#[test]
fn a_long_list_has_pages_and_a_trend_leaves_sweeps_out() {
    let ui = Ui::start();
    let server = ui.goodput.serve("");
    let target = format!("127.0.0.1:{}", server.port);
    ui.goodput.run(format!("sweep {target} --bytes 64K --vary streams=1,2 --repeat 1")).success();
    assert!(ui.ask("GET /api/trend", "", "").1.contains("No trend"));
    (0..50).for_each(|_| drop(ui.goodput.run(format!("test {target} --bytes 1K")).success()));
    let page = Page::of(&ui);
    page.click("#to-history");
    page.count("#runs li", 50);
    page.click("#older");
    page.expect("#page", "Page 2 of 2");
    page.expect("#runs", "2 runs");
}

#[test]
fn the_terminal_edits_a_whole_study_as_the_page_does() {
    let ui = Ui::start();
    let server = ui.goodput.serve("");
    let flags = "--bytes 64K --repeat 2 --label old --tag a=1 --tag b=2 --json";
    let study = ui.goodput.run(format!("test 127.0.0.1:{} {flags}", server.port)).success().json();
    let id = study["id"].as_str().unwrap();
    ui.goodput.run(format!("history edit {id}")).expect_code(2);
    let edited =
        ui.goodput.run(format!("history edit {id} --label new --tag a=3 --untag b --json"));
    assert_eq!(edited.success().json(), json!({"edited": 2}));
    let run = ui.goodput.run("history show last --json").success().json();
    assert_eq!((&run["label"], &run["tags"]), (&json!("new"), &json!({"a": "3"})));
    assert_eq!(
        (&ui.get("history?tag=a=3")["matching"], &ui.get("history?tag=b")["matching"]),
        (&json!(2), &json!(0))
    );
    let again = ui.get(&format!("page/again?id={id}"));
    assert_eq!(
        again["options"],
        json!([["bytes", "64K"], ["label", "new"], ["tag", "a=3"], ["repeat", "2"]])
    );
}
