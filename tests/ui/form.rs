//! The form by mouse and by keyboard.

use crate::{page::Page, support::Ui};
use serde_json::json;

#[test]
fn an_error_stands_beside_its_field_which_is_marked_focused_and_in_view() {
    let ui = Ui::start();
    let page = Page::of(&ui);
    page.fill("#targets", "localhost");
    for (name, bad, good) in [
        ("rate", "fast", "1M"),
        ("max-latency", "soon", "1s"),
        ("repeat", "0", "2"),
        ("targets", "a b", "localhost"),
    ] {
        let field = format!("#form [name={name}]");
        page.fill(&field, bad);
        page.click("#start");
        page.has(&format!("label:has([name={name}][aria-invalid]:focus) + #form-error"));
        let in_view = "['form-error', 'start', 'stop'].map(id => document.getElementById(id).getBoundingClientRect())
            .every(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)";
        assert_eq!(page.eval(in_view), true, "{name}");
        page.look(&format!("error-{name}"));
        page.fill(&field, good);
        page.count("[aria-invalid]", 0);
    }
}

#[test]
fn each_tab_keeps_what_was_typed_and_speaks_of_the_page() {
    let ui = Ui::start();
    let page = Page::of(&ui);
    page.fill("#form [name=rate]", "137M");
    page.click("#command-serve");
    page.fill("#form [name=bind]", "127.0.0.1");
    page.click("#command-diagnose");
    page.click("#command-test");
    assert_eq!(
        ["rate", "bind"].map(|name| page.get(&format!("#form [name={name}]"), "value")),
        ["137M", ""]
    );
    page.click("#command-serve");
    assert_eq!(page.get("#form [name=bind]", "value"), "127.0.0.1");
    page.has("#line:not(:empty)");
    page.open(&ui.link);
    assert_eq!(page.get("#form [name=bind]", "value"), "127.0.0.1", "after a reload");
    let help = json!([ui.get("fields"), ui.get("commands")]).to_string();
    for words in ["Exit", "exit", "Ctrl-C", "GOODPUT_", "prompt"] {
        assert!(!help.contains(words), "{words}");
    }
}

#[test]
fn enter_pressed_again_does_not_stop_the_test() {
    let ui = Ui::start();
    let (server, page) = (ui.goodput.serve(""), Page::of(&ui));
    page.fill("#targets", &format!("127.0.0.1:{}", server.port));
    page.fill("#form [name=time]", "2");
    page.fill("#form [name=rate]", "1M");
    page.eval("document.getElementById('start').focus()");
    page.press("Enter", 13);
    page.press("Enter", 13);
    page.expect("#state", "Running");
    page.press("Enter", 13);
    page.expect("#state", "Finished");
    page.expect("#readings", "whole test");
    assert_eq!(page.get("#form-error", "textContent"), "");
}
