//! Answers one connection: a file of the page, a call of the API, or the stream of events.

use super::{
    access::Access,
    again, fields,
    form::{Checked, CommandLine, Form, Refusal},
    job_state::JobState,
    stored::{self, Change, MAX_IN_TREND, ROWS_TO_A_PAGE},
};
use crate::{
    output::{
        self,
        report::{self, html, section::Section},
    },
    web::discovery,
};
use history::{Filter, Kinds, Moment};
use os::Socket;
use protocols::{
    http::{Request, Response, read_request, respond},
    write_all,
};
use runner::storage::{History, parse_tag};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use std::{fmt::Display, sync::Arc, time::Duration};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Only a write shows that a page has gone.
const HEARTBEAT: Duration = Duration::from_secs(2);
const DISCOVERY_TIME: Duration = Duration::from_secs(2);
const MAX_LISTED: u64 = 200;
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 11] = [
    ("/", "text/html", include_str!("assets/index.html")),
    ("/speed.css", "text/css", include_str!("../speedtest/assets/speed.css")),
    ("/ui.css", "text/css", include_str!("assets/ui.css")),
    ("/main.js", "text/javascript", include_str!("assets/main.js")),
    ("/page.js", "text/javascript", include_str!("assets/page.js")),
    ("/form.js", "text/javascript", include_str!("assets/form.js")),
    ("/fields.js", "text/javascript", include_str!("assets/fields.js")),
    ("/viewer.js", "text/javascript", include_str!("assets/viewer.js")),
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
        let (line, store) = (self.command_line.command, || self.history.open());
        let id = || request.parameter("id").ok_or("name a run with ?id=");
        let number = |name| request.parameter(name).and_then(|text| text.parse().ok()).unwrap_or(0);
        let trend =
            || stored::trend(&store()?, filter(request, MAX_IN_TREND)?, request.parameter("id"));
        let fragment = |sections: &[Section]| document(&json!({"html": html::fragment(sections)}));
        Ok(match (request.method.as_str(), request.path.as_str()) {
            ("GET", "/api/commands") => document(&fields::commands(&line())),
            ("GET", "/api/fields") => document(&fields::fields(&line())),
            ("POST", "/api/check") => self.submit(body(request)?, false),
            ("POST", "/api/start") => self.submit(body(request)?, true),
            ("POST", "/api/stop") => {
                self.jobs.stop();
                document(&json!({}))
            }
            ("GET", "/api/servers") => document(&discovery::find(DISCOVERY_TIME)?),
            ("GET", "/api/history") => {
                let (store, filter) =
                    (store()?, Filter { kinds: Kinds::All, ..filter(request, MAX_LISTED)? });
                document(&json!({"runs": store.list(&filter)?, "matching": store.count(&filter)?}))
            }
            ("GET", "/api/run") => {
                let run = store()?.run(id()?)?;
                document(&json!({"summary": output::summary(&run), "run": run}))
            }
            ("GET", "/api/report") => page(&report::view_of(&stored::selection(&store()?, id()?)?)),
            ("GET", "/api/trend") => page(&trend()?),
            ("POST", "/api/edit") => {
                document(&json!({"edited": body::<Change>(request)?.edit(&store()?)?}))
            }
            ("POST", "/api/delete") => {
                document(&json!({"deleted": body::<Change>(request)?.delete(&store()?)?}))
            }
            // These serve the page alone, and may change with it.
            ("GET", "/api/page/events") => {
                Response::new(200, "application/json", self.jobs.news(number("after")))
            }
            ("GET", "/api/page/findings") => fragment(&self.jobs.findings()?),
            ("GET", "/api/page/report") => page(&self.jobs.findings()?),
            ("GET", "/api/page/rows") => {
                let (filter, open) = (filter(request, ROWS_TO_A_PAGE)?, request.parameter("open"));
                document(&stored::rows(&store()?, filter, number("page"), open)?)
            }
            ("GET", "/api/page/view") => document(&stored::view(&store()?, id()?)?),
            ("GET", "/api/page/trend") => fragment(&trend()?),
            ("GET", "/api/page/again") => document(&again::form(&store()?, id()?, &line())?),
            _ => error(404, "there is no such page or call"),
        })
    }

    fn submit(&self, form: Form, starts: bool) -> Response {
        let history = self.history;
        match form.check(self.command_line, history.recorder(true)) {
            Err(Refusal { message, field }) => Response::new(
                400,
                "application/json",
                json!({"error": message, "field": field}).to_string(),
            ),
            Ok((description, _)) if !starts => document(&description),
            Ok((description, job)) => {
                let started = self
                    .jobs
                    .start(&description, move |jobs, cancel| job.run(jobs, history, cancel));
                started.map_or_else(|busy| error(409, busy), |()| document(&description))
            }
        }
    }
}

fn body<T: DeserializeOwned>(request: &Request) -> Result<T, String> {
    // The parser's own words could quote a password.
    serde_json::from_slice(&request.body).map_err(|cause| {
        format!(
            "the body is not the JSON that this call takes, at line {} column {}",
            cause.line(),
            cause.column()
        )
    })
}

fn filter(request: &Request, limit: u64) -> Checked<Filter> {
    let given = |name| request.parameter(name).map(str::trim).filter(|text| !text.is_empty());
    let now = jiff::ZonedDateTime::now();
    let moment = |name| given(name).map(|text| Moment::parse(text, &now)).transpose();
    Ok(Filter {
        target: given("target").map(str::parse).transpose()?,
        search: given("search").map(String::from),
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
    if path == "/report.css" {
        return Some(Response::new(200, "text/css; charset=utf-8", html::style()));
    }
    let (_, kind, text) = *FILES.iter().find(|(name, ..)| *name == path)?;
    let response = Response::new(200, &format!("{kind}; charset=utf-8"), text);
    Some(response.header("Content-Security-Policy", POLICY))
}

fn page(sections: &[Section]) -> Response {
    let title = sections.first().map_or("goodput report", |first| &first.title);
    Response::new(200, "text/html; charset=utf-8", html::page(title, sections))
        .header("Content-Security-Policy", "frame-ancestors 'self'")
}

fn document(value: &impl Serialize) -> Response {
    Response::new(200, "application/json", output::json_line(value))
}

fn error(status: u16, message: impl Display) -> Response {
    Response::new(status, "application/json", json!({"error": message.to_string()}).to_string())
}
