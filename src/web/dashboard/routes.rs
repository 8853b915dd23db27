//! Answers one connection: a file of the page, a call of the API, or the stream of events.

use super::{
    access::Access,
    form::{self, Checked, CommandLine, Form},
    job_state::JobState,
};
use crate::{
    output::{self, report},
    web::discovery,
};
use history::{Filter, Kinds, Moment};
use os::Socket;
use protocols::{
    http::{Request, Response, read_request, respond},
    write_all,
};
use runner::storage::{History, parse_tag};
use serde::Serialize;
use serde_json::json;
use std::{fmt::Display, sync::Arc, time::Duration};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Only a write shows that a page has gone.
const HEARTBEAT: Duration = Duration::from_secs(2);
const DISCOVERY_TIME: Duration = Duration::from_secs(2);
const MAX_LISTED: u64 = 200;
const MAX_REPORTED: usize = 20;
const MAX_IN_TREND: u64 = 10_000;
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html", include_str!("assets/index.html")),
    ("/speed.css", "text/css", include_str!("../speedtest/assets/speed.css")),
    ("/ui.css", "text/css", include_str!("assets/ui.css")),
    ("/main.js", "text/javascript", include_str!("assets/main.js")),
    ("/page.js", "text/javascript", include_str!("assets/page.js")),
    ("/form.js", "text/javascript", include_str!("assets/form.js")),
    ("/live.js", "text/javascript", include_str!("assets/live.js")),
    ("/chart.js", "text/javascript", include_str!("assets/chart.js")),
    ("/history.js", "text/javascript", include_str!("assets/history.js")),
];

pub struct Routes {
    access: Access,
    command_line: CommandLine,
    history: History,
    pub jobs: Arc<JobState>,
}

impl Routes {
    pub fn new(access: Access, command_line: CommandLine, history: History) -> Self {
        Self { access, command_line, history, jobs: Arc::default() }
    }

    pub fn serve(&self, socket: &Socket) {
        let Some(request) = read_request(socket, TIMEOUT) else { return };
        let response = if let Some(file) = file(&request.path) {
            file
        } else if let Some(refusal) = self.access.refusal(&request) {
            error(403, refusal)
        } else if request.path == "/api/events" {
            return self.stream(socket);
        } else {
            self.call(&request).unwrap_or_else(|cause| error(400, cause))
        };
        respond(socket, &response, TIMEOUT);
    }

    fn stream(&self, socket: &Socket) {
        let (mut bytes, mut seen) = (Response::streaming("text/event-stream").encode(), 0);
        while write_all(socket, &bytes, TIMEOUT).is_ok() {
            bytes = (self.jobs.events_after(&mut seen, HEARTBEAT) + ":\n").into();
        }
    }

    fn call(&self, request: &Request) -> Checked<Response> {
        // Another site's page cannot send this type without asking first, and is never allowed.
        let kind = request.header("content-type").unwrap_or_default();
        if request.method == "POST" && !kind.starts_with("application/json") {
            return Ok(error(415, "send Content-Type: application/json"));
        }
        let recorder = self.history.recorder(true);
        let form = || serde_json::from_slice::<Form>(&request.body).map_err(describe_json_error);
        let checked = || form()?.check(self.command_line, recorder);
        let id = || request.parameter("id").ok_or("name a run with ?id=");
        Ok(match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/api/fields") => document(&form::fields(self.command_line)),
            ("POST", "/api/check") => document(&checked()?.0),
            ("POST", "/api/start") => {
                let (description, job) = checked()?;
                let started = self
                    .jobs
                    .start(&description, move |jobs, cancel| job.run(jobs, recorder, cancel));
                started.map_or_else(|busy| error(409, busy), |()| document(&description))
            }
            ("POST", "/api/stop") => {
                self.jobs.stop();
                document(&json!({}))
            }
            ("GET", "/api/servers") => document(&discovery::find(DISCOVERY_TIME)?),
            ("GET", "/api/history") => {
                let filter = Filter { kinds: Kinds::All, ..filter(request, MAX_LISTED)? };
                let store = self.history.open()?;
                document(&json!({"runs": store.list(&filter)?, "matching": store.count(&filter)?}))
            }
            ("GET", "/api/run") => {
                let run = self.history.open()?.run(id()?)?;
                document(&json!({"summary": output::summary(&run), "run": run}))
            }
            ("GET", "/api/report") => {
                let ids: Vec<_> = id()?.split(',').map(String::from).collect();
                if ids.len() > MAX_REPORTED {
                    return Err(format!("a report here has at most {MAX_REPORTED} runs").into());
                }
                page(report::page_of(&self.history.open()?, &ids)?)
            }
            ("GET", "/api/trend") => {
                page(report::trend_of(&self.history.open()?.runs(&filter(request, MAX_IN_TREND)?)?))
            }
            _ => error(404, "there is no such page or call"),
        })
    }
}

/// The parser's own words could quote a password.
fn describe_json_error(cause: serde_json::Error) -> String {
    format!("the body is not a job in JSON, at line {} column {}", cause.line(), cause.column())
}

fn filter(request: &Request, limit: u64) -> Checked<Filter> {
    let given = |name| request.parameter(name).map(str::trim).filter(|text| !text.is_empty());
    let now = jiff::ZonedDateTime::now();
    let moment = |name| given(name).map(|text| Moment::parse(text, &now)).transpose();
    Ok(Filter {
        target: given("target").map(str::parse).transpose()?,
        label: given("label").map(String::from),
        tags: given("tag").map(parse_tag).transpose()?.into_iter().collect(),
        since: moment("since")?.map(|moment| moment.start),
        before: moment("until")?.map(|moment| moment.end),
        limit: Some(limit),
        ..Filter::default()
    })
}

/// The files are the same for everyone, so they need no token.
fn file(path: &str) -> Option<Response> {
    let (_, kind, text) = *FILES.iter().find(|(name, ..)| *name == path)?;
    let response = Response::new(200, &format!("{kind}; charset=utf-8"), text);
    Some(response.header("Content-Security-Policy", POLICY))
}

fn page(html: String) -> Response {
    Response::new(200, "text/html; charset=utf-8", html)
        .header("Content-Security-Policy", "frame-ancestors 'self'")
}

fn document(value: &impl Serialize) -> Response {
    Response::new(200, "application/json", output::json_line(value))
}

fn error(status: u16, message: impl Display) -> Response {
    Response::new(status, "application/json", json!({"error": message.to_string()}).to_string())
}
