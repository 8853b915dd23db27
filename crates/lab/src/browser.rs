//! Headless Chromium, driven through its DevTools pipe, which reaches into any namespace.

use crate::{Host, Process, TIMEOUT, program};
use serde_json::{Value, json};
use std::{
    cell::{Cell, RefCell},
    fs,
    io::{BufRead, BufReader, Write},
    os::{
        fd::OwnedFd,
        unix::{fs::MetadataExt, net::UnixStream},
    },
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
                     --no-first-run --disable-background-networking --disable-component-update \
                     --disable-sync --disable-dev-shm-usage --no-proxy-server --hide-scrollbars";
/// Even with those flags Chromium looks up its maker's hosts. Only loopback and a lab resolve.
const HOST_RULES: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, \
                          EXCLUDE 127.0.0.1, EXCLUDE 10.77.*";

/// One tab. Dropping it ends the browser.
pub struct Browser {
    process: Process,
    pipe: RefCell<BufReader<UnixStream>>,
    last_id: Cell<u64>,
    session: Option<Value>,
    folder: TempDir,
}

impl Browser {
    #[track_caller]
    pub fn start(host: &Host) -> Self {
        let folder = TempDir::new().expect("making a folder for the browser");
        let (ours, theirs) = UnixStream::pair().expect("making the browser's pipe");
        ours.set_read_timeout(Some(TIMEOUT)).expect("setting a timeout");
        let mut command = Command::new(program("sh"));
        // Chromium reads commands from descriptor 3 and answers on 4.
        command.args(["-c", r#"exec "$@" 3<&0 4<&0 </dev/null"#, "sh"]).arg(program("chromium"));
        command.args(FLAGS.split_whitespace()).arg(HOST_RULES).env("HOME", folder.path());
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // Its sandbox refuses root, which everyone is in a lab's namespace.
        let is_root = folder.path().metadata().is_ok_and(|made| made.uid() == 0);
        command.args((is_root || !host.is_local()).then_some("--no-sandbox"));
        let process = Process::spawn_with_stdin(host.enter(&mut command), OwnedFd::from(theirs));
        drop(command);
        let pipe = RefCell::new(BufReader::new(ours));
        let mut browser = Self { process, pipe, last_id: Cell::new(0), session: None, folder };
        let downloads = json!({"behavior": "allow", "downloadPath": browser.downloads()});
        browser.call("Browser.setDownloadBehavior", downloads);
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser
    }

    /// Where the files go that a page saves.
    pub fn downloads(&self) -> PathBuf {
        self.folder.path().join("downloads")
    }

    /// Loads a page afresh, and waits until its scripts have run.
    #[track_caller]
    pub fn open(&self, url: &str) {
        self.eval("window.isOldPage = true");
        let answer = self.call("Page.navigate", json!({"url": url}));
        assert!(answer["errorText"].is_null(), "cannot open {url}: {answer}");
        // Going to another fragment of the same page loads nothing.
        if answer["loaderId"].is_null() {
            self.call("Page.reload", json!({}));
        }
        self.wait_until("!window.isOldPage && document.readyState === 'complete'");
    }

    /// The value of a script, awaited if it is a promise.
    #[track_caller]
    pub fn eval(&self, script: &str) -> Value {
        match self.try_eval(script) {
            Ok(value) => value,
            Err(error) => panic!("`{script}` failed: {error}"),
        }
    }

    /// Waits until an expression is true, and shows the page's text if it never is.
    #[track_caller]
    pub fn wait_until(&self, condition: &str) {
        let script = format!("Boolean({condition})");
        let holds = || (self.try_eval(&script) == Ok(Value::Bool(true))).then_some(());
        if crate::check::poll(TIMEOUT, holds).is_none() {
            let (last, text) = (self.try_eval(&script), self.eval("document.body.innerText"));
            panic!("gave up waiting for `{condition}` ({last:?}) on this page: {text}");
        }
    }

    /// Presses and releases a key, by its name and its Windows code, as a keyboard does.
    pub fn press(&self, key: &str, code: u32) {
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    /// Opens another tab of the same browser, and leaves it.
    pub fn add_tab(&self, url: &str) {
        self.call("Target.createTarget", json!({"url": url, "background": true}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// Takes nearly all of the page's time, as on a weak device. By the clock, since Chromium's own
    /// throttle stops a page altogether on a busy host.
    pub fn slow_down(&self) {
        self.eval("setInterval(() => { for (const end = Date.now() + 50; Date.now() < end; ); })");
    }

    pub fn dark(&self, dark: bool) {
        let value = if dark { "dark" } else { "light" };
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": value}]});
        self.call("Emulation.setEmulatedMedia", features);
    }

    /// Writes what the window shows as a PNG file.
    pub fn screenshot(&self, path: impl AsRef<Path>) {
        let picture = self.call("Page.captureScreenshot", json!({}));
        let bytes = self.eval(&format!("[...atob({})].map(c => c.charCodeAt(0))", picture["data"]));
        let bytes: Vec<u8> = serde_json::from_value(bytes).expect("decoding a screenshot");
        fs::write(path, bytes).expect("writing a screenshot");
    }

    fn try_eval(&self, script: &str) -> Result<Value, Value> {
        let asked = json!({
            "expression": script, "awaitPromise": true, "returnByValue": true, "userGesture": true,
        });
        let mut answer = self.try_call("Runtime.evaluate", asked)?;
        match answer["exceptionDetails"].take() {
            Value::Null => Ok(answer["result"]["value"].take()),
            exception => Err(exception),
        }
    }

    #[track_caller]
    fn call(&self, method: &str, parameters: Value) -> Value {
        match self.try_call(method, parameters) {
            Ok(result) => result,
            Err(error) => panic!("the browser refused {method}: {error}"),
        }
    }

    fn try_call(&self, method: &str, parameters: Value) -> Result<Value, Value> {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let mut message = json!({"id": id, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        let mut pipe = self.pipe.borrow_mut();
        let sent = pipe.get_mut().write_all(format!("{message}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            let whole = sent.is_ok() && pipe.read_until(0, &mut bytes).is_ok();
            assert!(whole && bytes.pop() == Some(0), "no answer to {method}: {:?}", self.process);
            let mut answer: Value = serde_json::from_slice(&bytes).expect("the browser's JSON");
            if answer["id"] == id {
                return match answer["error"].take() {
                    Value::Null => Ok(answer["result"].take()),
                    error => Err(error),
                };
            }
        }
    }
}
