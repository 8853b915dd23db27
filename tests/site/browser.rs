use lab::{Browser, Direction, Lab};

const STATUS: &str = "document.querySelector('#status').textContent";

fn start(browser: &Browser) {
    browser.eval("document.querySelector('#start').click()");
}

#[test]
fn a_browser_measures_both_directions_with_latency_and_a_verdict() {
    let lab = Lab::new("rate = '20M' \n delay = '10ms' \n congestion = 'cubic'");
    let server = lab::goodput!().on(&lab.server).serve("--web --json");
    let browser = Browser::start(&lab.client);
    browser.open(&format!("http://{}:8080/?duration=2", lab.server.ipv4()));
    start(&browser);
    browser.wait_until(&format!("{STATUS} == 'Done.'"));
    let served = server.wait_for_lines(r#"{"schema""#, 2);
    for ((test, direction), line) in
        [("download", Direction::Down), ("upload", Direction::Up)].into_iter().zip(served)
    {
        let run: model::Run = serde_json::from_str(&line).unwrap();
        let shown = browser
            .eval(&format!("Number(document.querySelector('#{test}').dataset.bitsPerSecond)"))
            .as_f64()
            .unwrap();
        assert_eq!(shown, run.flow(direction).unwrap().total.bits_per_second);
        // Loosely: the accuracy benchmark holds it to the truth.
        lab::assert_near(shown, lab.scenario.tcp_bits_per_second(direction), 0.5);
        assert_eq!(
            browser.eval(&format!(
                "document.querySelector('#{test} .latency').textContent.includes(' ms')"
            )),
            true
        );
    }
    let text = browser.eval("document.body.innerText").to_string();
    assert!(text.contains("Idle latency") && text.contains("Retransmits"), "{text}");
    assert_eq!(browser.eval("document.querySelectorAll('#verdicts .card:has(h3)').length"), 2);
    browser.resize(360, 740);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= 360"), true);
}

#[test]
fn a_slow_device_on_a_fast_link_is_not_told_that_the_path_is_full() {
    let lab = Lab::new("rate = '2G' \n offloads = true \n congestion = 'cubic'");
    let _server = lab::goodput!().on(&lab.server).serve("--web");
    let browser = Browser::start(&lab.client);
    browser.open(&format!("http://{}:8080/?duration=2", lab.server.ipv4()));
    browser.slow_down();
    start(&browser);
    browser.wait_until(&format!("{STATUS} == 'Done.'"));
    let text = browser.eval("document.querySelector('#verdicts').innerText").to_string();
    assert!(text.contains("This device's CPU") && !text.contains("path is full"), "{text}");
}

#[test]
fn a_refusal_appears_in_words_and_stop_leaves_no_figure() {
    let (goodput, port) = (lab::goodput!(), lab::free_port());
    let server = goodput.serve(&format!("--web --web-port {port} --max-tests 1"));
    let busy = goodput.spawn(format!("test 127.0.0.1:{} --time 600 --rate 1M", server.port));
    busy.wait_for_line("Testing");
    let browser = Browser::start(&lab::Host::local());
    browser.open(&format!("http://127.0.0.1:{port}/"));
    start(&browser);
    browser.wait_until(&format!("{STATUS}.includes('the server is busy')"));
    busy.stop(lab::Signal::Interrupt);
    start(&browser);
    browser.wait_until("document.querySelector('#download .unit').textContent != ''");
    start(&browser);
    browser.wait_until(&format!("{STATUS} == 'Stopped.'"));
    assert_eq!(browser.eval("document.querySelector('#download .figure').textContent"), "–");
    server.wait_for_line("http TCP");
}

#[test]
fn a_fast_device_on_a_slow_link_is_not_blamed_and_sees_one_rate() {
    for congestion in ["cubic", "bbr"] {
        let lab = Lab::new(format!("rate = '8M' \n delay = '8ms' \n congestion = '{congestion}'"));
        let _server = lab::goodput!().on(&lab.server).serve("--web");
        let browser = Browser::start(&lab.client);
        browser.open(&format!("http://{}:8080/?duration=4", lab.server.ipv4()));
        start(&browser);
        browser.wait_until(&format!("{STATUS} == 'Done.'"));
        let text = browser.eval("document.querySelector('#verdicts').innerText").to_string();
        assert!(!text.contains("CPU is the limit") && !text.contains("goodput "), "{text}");
        let others = r"[...document.querySelectorAll('#verdicts h3')].flatMap(it => it.textContent.match(/[\d.]+(?= Mbit)/g) ?? [])
            .filter(rate => ![...document.querySelectorAll('.figure')].some(figure => figure.textContent == rate))";
        assert_eq!(browser.eval(others), serde_json::json!([]), "{text}");
    }
}

#[test]
fn a_wait_in_the_queue_is_no_latency_and_a_frozen_server_is_given_up() {
    let (goodput, port) = (lab::goodput!(), lab::free_port());
    let server = goodput.serve(&format!("--web --web-port {port} --queue"));
    let busy = goodput.spawn(format!("test 127.0.0.1:{} --time 600 --rate 1M", server.port));
    busy.wait_for_line("Testing");
    let browser = Browser::start(&lab::Host::local());
    browser.open(&format!("http://127.0.0.1:{port}/?duration=2"));
    start(&browser);
    browser.wait_until(&format!("{STATUS}.includes('Waiting for the server')"));
    assert_eq!(browser.eval("document.querySelector('#download .latency').textContent"), "");
    busy.stop(lab::Signal::Interrupt);
    browser.wait_until(&format!("{STATUS}.includes('Measuring the download')"));
    server.signal(lab::Signal::Stop);
    browser.wait_until(&format!("{STATUS}.includes('The server stopped answering')"));
}
