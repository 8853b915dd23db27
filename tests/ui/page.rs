//! The page in Chromium, at a phone's width.

use crate::support::Ui;
use lab::{Browser, Host};
use serde_json::json;
use std::ops::Deref;

pub struct Page(Browser);

impl Deref for Page {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.0
    }
}

fn first(selector: &str) -> String {
    format!("document.querySelector({})", json!(selector))
}

impl Page {
    pub fn of(ui: &Ui) -> Self {
        Self::on(ui, &Host::local())
    }

    pub fn on(ui: &Ui, host: &Host) -> Self {
        let browser = Browser::start(host);
        browser.resize(360, 740);
        browser.open(&ui.link);
        browser.eval("window.confirm = () => true");
        browser.wait_until(&first("#basic input"));
        Self(browser)
    }

    #[track_caller]
    pub fn has(&self, selector: &str) {
        self.wait_until(&first(selector));
    }

    #[track_caller]
    pub fn count(&self, selector: &str, count: usize) {
        self.wait_until(&format!(
            "document.querySelectorAll({}).length == {count}",
            json!(selector)
        ));
    }

    #[track_caller]
    pub fn get(&self, selector: &str, property: &str) -> String {
        self.has(selector);
        self.eval(&format!("String({}.{property})", first(selector))).as_str().unwrap().into()
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.has(selector);
        self.eval(&format!(
            "{{ const field = {}; field.value = {}; field.dispatchEvent(new Event('input', {{bubbles: true}})); }}",
            first(selector),
            json!(text)
        ));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let selector = format!("{selector}:not(:disabled, [aria-disabled=true])");
        self.has(&selector);
        self.eval(&format!("{}.click()", first(&selector)));
    }

    #[track_caller]
    pub fn expect(&self, selector: &str, text: &str) {
        self.wait_until(&format!("{}?.textContent.includes({})", first(selector), json!(text)));
    }

    /// Chooses a command, fills its form and runs it. An empty value ticks a switch.
    #[track_caller]
    pub fn run(&self, command: &str, targets: &str, options: &[(&str, &str)]) {
        self.click(&format!("#command-{command}"));
        self.fill("#targets", targets);
        for (name, value) in options {
            let field = format!("#form [name={name}]");
            if value.is_empty() { self.click(&field) } else { self.fill(&field, value) }
        }
        self.click("#start");
        self.expect("#job-line", &format!("goodput {command}"));
    }

    /// Nothing needs sideways scrolling, and no text has become markup. With `GOODPUT_TEST_PICTURES`,
    /// that folder gets the screen in two sizes, light and dark.
    #[track_caller]
    pub fn look(&self, name: &str) {
        let state = "[[...document.querySelectorAll('html, pre, .scroll')].filter(it => it.scrollWidth > it.clientWidth + 1)
            .map(it => it.outerHTML.slice(0, 80)), document.images.length, document.title]";
        assert_eq!(self.eval(state), json!([[], 0, "goodput"]), "{name}");
        let Ok(folder) = std::env::var("GOODPUT_TEST_PICTURES") else { return };
        for (width, is_dark) in [(1200, false), (1200, true), (360, false), (360, true)] {
            self.resize(width, 740);
            self.dark(is_dark);
            let drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(document.body.offsetHeight), 100)))";
            self.resize(width, self.eval(drawn).as_u64().unwrap() as u32);
            self.screenshot(format!(
                "{folder}/{name}-{width}-{}.png",
                if is_dark { "dark" } else { "light" }
            ));
        }
        self.resize(360, 740);
    }
}
