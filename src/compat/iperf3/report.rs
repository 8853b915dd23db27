//! One test's report, from its events to its output, in whichever layout was asked for.

use super::{
    cjson,
    interval_pairs::IntervalPairs,
    json,
    options::{Layout, Style},
    test::{Details, DiskFile, Test},
    text::Text,
};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use model::{Event, IntervalEvent, Run, Started, text::printable};
use protocols::iperf3::{Detail, ServerOutput};
use serde_json::{Value, json};

/// The methods return the text to print now.
pub struct Report {
    style: Style,
    /// Known before the test starts, which then takes them.
    details: Details,
    test: Option<Test>,
    server_output: Option<ServerOutput>,
    pairs: IntervalPairs,
    has_header: bool,
    /// Kept only if a whole document is wanted, so that a stream may run for ever.
    intervals: cjson::RenderedItems,
    /// What a server has printed, for a client that asked for it.
    transcript: String,
}

impl Report {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            details: Details::default(),
            test: None,
            server_output: None,
            pairs: IntervalPairs::default(),
            has_header: false,
            intervals: Default::default(),
            transcript: String::new(),
        }
    }

    pub fn detail(&mut self, detail: &Detail) {
        let details = self.test.as_mut().map_or(&mut self.details, |test| &mut test.details);
        match detail.clone() {
            Detail::Agreed { cookie, control_mss_bytes, extras } => {
                (details.cookie, details.control_mss, details.extras) =
                    (cookie, control_mss_bytes, extras);
            }
            Detail::Congestion { local, remote } => {
                (details.local_congestion, details.remote_congestion) = (local, remote);
            }
            Detail::ServerOutput(output) => self.server_output = Some(output),
        }
    }

    /// The end is left to [`Self::finish`].
    pub fn event(&mut self, event: &Event) -> String {
        match event {
            Event::Started(started) => self.start(started),
            Event::Interval(interval) => {
                self.pairs.push(interval);
                self.flush_intervals(false)
            }
            Event::Queued { .. }
            | Event::Retrying(_)
            | Event::Stalled { .. }
            | Event::Finished(_) => String::new(),
        }
    }

    fn start(&mut self, started: &Started) -> String {
        let details = std::mem::take(&mut self.details);
        let test = Test { started: started.clone(), time: jiff::Timestamp::now(), details };
        let output = match self.style.layout {
            Layout::Text => self.style.lines(Text { test: &test, style: &self.style }.start()),
            Layout::Json => String::new(),
            Layout::JsonStream { .. } => event_line("start", json::start(&test)),
        };
        self.test = Some(test);
        self.add_to_transcript(output)
    }

    pub fn flush_intervals(&mut self, at_end: bool) -> String {
        let directions = self.test.as_ref().map(|test| test.plan().direction.each());
        let mut output = String::new();
        while let Some(events) = directions.and_then(|each| self.pairs.pop(each, at_end)) {
            output += &self.tick(&events);
        }
        output
    }

    fn tick(&mut self, events: &[IntervalEvent]) -> String {
        let Some(test) = &self.test else { return String::new() };
        // Like iperf3, leave out the empty sliver between the last tick and the end.
        let min_seconds = test.plan().interval.unwrap_or_default().as_secs_f64() / 10.0;
        if events.iter().all(|e| e.total.bytes == 0 && e.total.end - e.total.start < min_seconds) {
            return String::new();
        }
        let Layout::Text = self.style.layout else {
            let interval = json::interval(test, events);
            if self.prints_whole_document() || self.client_wants_output() {
                self.intervals.push(&interval);
            }
            return if self.is_stream() { event_line("interval", interval) } else { String::new() };
        };
        let lines = Text { test, style: &self.style }.interval(events, !self.has_header);
        self.has_header = true;
        self.add_to_transcript(self.style.lines(lines))
    }

    /// The report as it would read if it ended with `run`.
    pub fn server_output(&self, run: &Run) -> ServerOutput {
        match self.style.layout {
            Layout::Text => ServerOutput::Text(self.transcript.clone() + &self.summary(run)),
            _ => {
                let mut document = self.document(Some(run), None);
                document["intervals"] = self.intervals.to_value();
                ServerOutput::Json(document)
            }
        }
    }

    /// The rest of the output. In the text layout, `error` is left to the caller.
    pub fn finish(&mut self, run: Option<&Run>, error: Option<&str>) -> String {
        let mut output = self.flush_intervals(true);
        if self.style.layout == Layout::Text {
            output.extend(run.map(|run| self.summary(run)));
            output.extend(self.server_output.take().map(|server| self.server_output_text(server)));
            return output;
        }
        let document = self.document(run, error);
        if self.is_stream() {
            for name in ["error", "server_output_json", "server_output_text", "end"] {
                output.extend(document.get(name).map(|data| event_line(name, data.clone())));
            }
        }
        if self.prints_whole_document() {
            let mut whole =
                std::mem::take(&mut self.intervals).into_document(&document, "intervals");
            whole.insert_str(0, &output);
            return whole + "\n";
        }
        output
    }

    /// The test, if it got far enough for `run` to hold figures.
    fn measured(&self, run: &Run) -> Option<(&Test, Option<DiskFile>)> {
        let test = self.test.as_ref().filter(|_| run.flows().next().is_some())?;
        Some((test, self.style.file.as_deref().and_then(DiskFile::at)))
    }

    fn summary(&self, run: &Run) -> String {
        self.measured(run).map_or(String::new(), |(test, file)| {
            self.style.lines(Text { test, style: &self.style }.summary(run, file.as_ref()))
        })
    }

    fn server_output_text(&self, server: ServerOutput) -> String {
        let (title, body) = match server {
            ServerOutput::Text(text) => ("Server output", text),
            ServerOutput::Json(value) => ("Server JSON output", cjson::pretty(&value)),
        };
        // It comes from another host, and goes to a terminal.
        let body = body.replace(|c: char| c.is_control() && !"\n\t".contains(c), " ");
        format!("{}\n{title}:\n{body}\n", self.style.prefix())
    }

    /// With its intervals left out.
    fn document(&self, run: Option<&Run>, error: Option<&str>) -> Value {
        let end = run.and_then(|run| {
            self.measured(run).map(|(test, file)| json::end(test, run, file.as_ref()))
        });
        let mut document = json!({
            "start": self.test.as_ref().map_or_else(json::bare_start, json::start),
            "intervals": [],
            "end": end.unwrap_or(json!({})),
        });
        let extras = &self.test.as_ref().map_or(&self.details, |test| &test.details).extras;
        for (key, text) in [
            ("error", error),
            ("title", extras.title.as_deref().or(self.style.title.as_deref())),
            ("extra_data", extras.extra_data.as_deref()),
        ] {
            if let Some(text) = text {
                document[key] = text.into();
            }
        }
        match self.server_output.clone() {
            Some(ServerOutput::Text(text)) => document["server_output_text"] = text.into(),
            Some(ServerOutput::Json(value)) => document["server_output_json"] = value,
            None => {}
        }
        document
    }

    fn add_to_transcript(&mut self, output: String) -> String {
        if self.style.layout == Layout::Text && self.client_wants_output() {
            self.transcript += &output;
        }
        output
    }

    fn client_wants_output(&self) -> bool {
        self.test
            .as_ref()
            .is_some_and(|test| test.is_server() && test.details.extras.get_server_output)
    }

    fn is_stream(&self) -> bool {
        matches!(self.style.layout, Layout::JsonStream { .. })
    }

    fn prints_whole_document(&self) -> bool {
        matches!(self.style.layout, Layout::Json | Layout::JsonStream { then_whole: true })
    }
}

fn event_line(event: &str, data: Value) -> String {
    cjson::compact(&json!({"event": event, "data": data})) + "\n"
}

impl Style {
    /// Each line behind the timestamp and the title. Nothing in a JSON layout.
    pub fn lines(&self, lines: impl IntoIterator<Item = String>) -> String {
        let prefix = self.prefix();
        let lines = lines.into_iter().filter(|_| self.layout == Layout::Text);
        lines.map(|line| format!("{prefix}{}\n", printable(&line, usize::MAX))).collect()
    }

    fn prefix(&self) -> String {
        let title = self.title.as_ref().map(|title| format!("{title}:  "));
        self.timestamp() + &title.unwrap_or_default()
    }

    pub fn timestamp(&self) -> String {
        let Some(format) = &self.timestamps else { return String::new() };
        let like_c = Config::new().custom(PosixCustom::new()).lenient(true);
        let now = jiff::ZonedDateTime::now();
        BrokenDownTime::from(&now).to_string_with_config(&like_c, format).unwrap_or_default()
    }
}
