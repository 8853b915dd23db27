//! The page of `serve --web`, in Chromium, beside the link's true rate.

use lab::{
    Browser, Direction, Goodput, Lab,
    bench::{Options, Report, Table},
};

pub fn run(options: &Options, goodput: &Goodput, report: &mut Report) {
    let mut table =
        Table::new(["Link", "Test", "Read, Mbit/s", "Truth, Mbit/s", "Error", "Target"]);
    for delay in ["0ms", "20ms"] {
        let lab = Lab::new(format!("rate = '100M' \n delay = '{delay}' \n congestion = 'cubic'"));
        let _server = goodput.on(&lab.server).serve("--web");
        let browser = Browser::start(&lab.client);
        browser.open(&format!("http://{}:8080/?duration={}", lab.server.ipv4(), options.seconds));
        browser.eval("document.querySelector('#start').click()");
        browser.wait_until("document.querySelector('#status').textContent == 'Done.'");
        for (test, direction) in [("download", Direction::Down), ("upload", Direction::Up)] {
            let script = format!("Number(document.querySelector('#{test}').dataset.bitsPerSecond)");
            let read = browser.eval(&script).as_f64().expect("the page shows a rate");
            let truth = lab.scenario.tcp_bits_per_second(direction);
            let error = 100.0 * (read / truth - 1.0);
            table.row([
                format!("100M, {delay}"),
                test.into(),
                format!("{:.1}", read / 1e6),
                format!("{:.1}", truth / 1e6),
                format!("{error:+.1}%"),
                report.verdict("the browser test within 5%", error.abs() < 5.0),
            ]);
        }
    }
    report.heading("The browser test");
    report.print(table);
}
