//! Headless Chromium, driven by the DevTools protocol over a pipe.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const LOG: &str = "stderr.txt";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<String>,
    last_id: u64,
    /// What the browser reported unasked, since the page was opened.
    events: Vec<Value>,
    profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempdir().unwrap();
        // The protocol uses descriptors 3 and 4.
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec chromium-headless-shell "$@" 3<&0 4>&1 </dev/null >&2"#, "sh"]);
        command.args(["--remote-debugging-pipe", "--disable-gpu", "--disable-background-networking"]);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium refuses to start as root with its sandbox.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.stderr(File::create(profile.path().join(LOG)).unwrap());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, last_id: 0, events: Vec::new(), profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached =
            browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.session = attached["sessionId"].as_str().map(str::to_owned);
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        let log = || fs::read_to_string(self.profile.path().join(LOG)).unwrap();
        assert_eq!(message.pop(), Some(0), "the browser has ended:\n{}", log());
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = json!(session);
        }
        // If the browser has ended, the next read says so.
        _ = write!(self.process.stdin.as_ref().unwrap(), "{request}\0");
        loop {
            let message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, page: &Path, width: u32) {
        let screen = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        self.evaluate("new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', () => done()))");
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].clone()
    }

    /// The text of each element that a selector matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = format!(
            "[...document.querySelectorAll({})].map(element => element.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    /// Clicks with the mouse, so the element must be visible.
    pub fn click(&mut self, selector: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        self.evaluate(&format!("{element}.scrollIntoView({{block: 'center', inline: 'center'}})"));
        let area = self.evaluate(&format!("{element}.getBoundingClientRect().toJSON()"));
        let [x, y] = [("x", "width"), ("y", "height")]
            .map(|(start, size)| area[start].as_f64().unwrap() + area[size].as_f64().unwrap() / 2.0);
        for step in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": step, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    /// Types over what a text field holds.
    pub fn fill(&mut self, id: &str, text: &str) {
        self.click(&format!("#{id}"));
        self.evaluate(&format!("document.getElementById('{id}').select()"));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Picks the option of a list by its text.
    pub fn choose(&mut self, id: &str, text: &str) {
        let list = format!("document.getElementById('{id}')");
        self.evaluate(&format!(
            "[...{list}.options].find(option => option.text == {}).selected = true",
            json!(text)
        ));
        self.evaluate(&format!("{list}.dispatchEvent(new Event('input', {{bubbles: true}}))"));
    }

    /// Checks that the page asked for no other file, and that nothing in it failed or was blocked.
    pub fn assert_quiet(&self) {
        let count = |method: &str| self.events.iter().filter(|event| event["method"] == method).count();
        let counts = ["Network.requestWillBeSent", "Runtime.exceptionThrown", "Log.entryAdded"].map(count);
        assert_eq!(counts, [1, 0, 0], "{:#?}", self.events);
    }
}

impl Drop for Browser {
    /// The browser ends when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        _ = self.process.wait();
    }
}
