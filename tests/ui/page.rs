use crate::support::Ui;
use lab::{Browser, Host, free_port, wait_for};
use serde_json::json;

const LABEL: &str = "<img src=x onerror=\"document.title='broken'\"><b>it's</b>";
const POINTS: &str = "document.querySelector('#chart polyline')?.points.length";

fn fill(browser: &Browser, selector: &str, text: &str) {
    browser.wait_until(&format!("document.querySelector('{selector}')"));
    browser.eval(&format!(
        "{{ const field = document.querySelector('{selector}'); field.value = {};
            field.dispatchEvent(new Event('input', {{bubbles: true}})); }}",
        json!(text)
    ));
}

fn click(browser: &Browser, selector: &str) {
    browser.wait_until(&format!("document.querySelector('{selector}:not(:disabled)')"));
    browser.eval(&format!("document.querySelector('{selector}').click()"));
}

#[track_caller]
fn expect(browser: &Browser, id: &str, text: &str) {
    let place = format!("document.getElementById('{id}')");
    browser.wait_until(&format!(
        "({place}.contentDocument?.body ?? {place}).textContent.includes({})",
        json!(text)
    ));
}

#[track_caller]
fn assert_fits_and_is_text(browser: &Browser) {
    let state = "[document.documentElement.scrollWidth, document.images.length, document.title]";
    assert_eq!(browser.eval(state), json!([360, 0, "goodput"]));
}

#[test]
fn a_test_is_watched_stopped_and_found_again_on_a_phone() {
    let (ui, iperf3) = (Ui::start(), Host::local().iperf3_server(""));
    let browser = Browser::start(&Host::local());
    browser.resize(360, 740);
    browser.open(&ui.link);
    for (name, value) in [("time", "0"), ("rate", "20M"), ("interval", "200ms"), ("label", LABEL)] {
        fill(&browser, &format!("#form [name={name}]"), value);
    }
    fill(&browser, "#targets", &format!("127.0.0.1:{}", iperf3.port));
    expect(
        &browser,
        "line",
        &format!("goodput test 127.0.0.1:{} --time 0 --rate 20M", iperf3.port),
    );
    click(&browser, "#start");
    browser.wait_until(&format!("{POINTS} >= 4"));
    let before = browser.eval(POINTS);
    browser.open(&ui.link);
    browser.wait_until(&format!("{POINTS} > {before}"));
    expect(&browser, "chart", "Round trip");
    expect(&browser, "line", "--rate 20M");
    click(&browser, "#stop");
    expect(&browser, "state", "Stopped");
    expect(&browser, "log", "Saved as");
    assert_fits_and_is_text(&browser);

    click(&browser, "#save-log");
    let read = || std::fs::read_to_string(browser.downloads().join("goodput-log.txt")).ok();
    let log = wait_for("the saved log", || read().filter(|log| log.contains("Saved as")));
    assert!(log.contains(" up to iperf3://127.0.0.1"), "{log}");

    click(&browser, "#to-history");
    expect(&browser, "runs", LABEL);
    click(&browser, "#runs button");
    expect(&browser, "summary", "cut short");
    expect(&browser, "viewer-title", LABEL);
    let stored = ui.get("history")["runs"][0]["up_bits_per_second"].as_f64().unwrap();
    let shown =
        browser.eval("document.querySelector('#stored .up .figure').parentNode.textContent");
    lab::assert_near(
        model::units::parse_rate(&shown.as_str().unwrap().replace(' ', "")).unwrap() as f64,
        stored,
        0.006,
    );
    assert_fits_and_is_text(&browser);
    fill(&browser, "#filter [name=label]", "another");
    click(&browser, "#filter button");
    expect(&browser, "count", "No stored run matches");
}

#[test]
fn a_sweep_shows_its_plots_and_its_runs_can_be_overlaid_and_repeated() {
    let ui = Ui::start();
    let (server, browser) = (ui.goodput.serve(""), Browser::start(&Host::local()));
    browser.open(&ui.link);
    fill(&browser, "#form [name=time]", "300ms");
    fill(&browser, "#targets", &format!("127.0.0.1:{}", free_port()));
    click(&browser, "#start");
    expect(&browser, "state", "Failed");
    expect(&browser, "failure", "refused");

    click(&browser, "#command-sweep");
    fill(&browser, "#targets", &format!("127.0.0.1:{}", server.port));
    fill(&browser, "#form [name=vary]", "rate=10M,20M");
    fill(&browser, "#form [name=repeat]", "1");
    click(&browser, "#start");
    expect(&browser, "log", "[2/2] rate=20M");
    browser.wait_until(
        "document.getElementById('findings-frame').contentDocument.querySelector('svg')",
    );

    click(&browser, "#to-history");
    click(&browser, "#runs li:nth-child(1) input");
    click(&browser, "#runs li:nth-child(2) input");
    click(&browser, "#overlay");
    expect(&browser, "viewer-frame", "2 runs");
    click(&browser, "#runs button");
    click(&browser, "#actions button:nth-child(2)");
    expect(&browser, "viewer-frame", "History of");
    click(&browser, "#runs button");
    click(&browser, "#actions button");
    expect(&browser, "log", "goodput history rerun");
    expect(&browser, "log", "at 20.0 Mbit/s");
    expect(&browser, "state", "Finished");
}
