//! What a client prints, in nuttcp's words. No I/O.

use super::args::Client;
use model::{Event, Role, Run};
use protocols::nuttcp::{Detail, datagram_loss, opening_lines, result_line};
use wire::nuttcp::{LineFormatter, Loss, Span};

pub struct Renderer<'a> {
    client: &'a Client,
    running_total: Span,
}

impl<'a> Renderer<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, running_total: Span::default() }
    }

    fn formatter(&self, detail: &Detail) -> LineFormatter {
        LineFormatter::new(&detail.params, Role::Client, self.client.name.as_deref())
    }

    fn named(&self, line: &str) -> String {
        match &self.client.name {
            Some(name) => format!("{name}: {line}\n"),
            None => format!("{line}\n"),
        }
    }

    pub fn event(&mut self, event: &Event, detail: &Detail) -> Option<String> {
        let params = &detail.params;
        match event {
            Event::Started(started) if self.client.verbose => {
                let (formatter, peer) = (self.formatter(detail), started.remote_address?.ip());
                Some(opening_lines(&formatter, params, peer, &started.streams, detail.connect_time))
            }
            Event::Interval(interval) => {
                // What follows a server's last line has no count of loss, and nuttcp prints none.
                let is_whole = |span: &Span| span.loss.is_some() || !params.is_stamped();
                let span = Span::of(&interval.total, params).filter(is_whole)?;
                let line = self.running_total.line_for(&span, params.format, params.buffer_bytes);
                Some(self.named(&line))
            }
            _ => None,
        }
    }

    /// Whatever follows the intervals.
    pub fn results(&self, run: &Run, detail: &Detail) -> String {
        let mut text = String::new();
        let loss = datagram_loss(run);
        let sends = Role::Client.sends() == detail.params.direction;
        if let (true, Some(own)) = (self.client.verbose, &detail.own) {
            let formatter = self.formatter(detail);
            text += &formatter.transfer(own.transfer);
            text.extend(loss.filter(|_| !sends).map(|loss| formatter.loss(loss)));
            text += &own.detail_lines(&formatter);
        }
        if let (true, Some(line)) = (self.client.brief, result_line(run, detail)) {
            if self.client.verbose || detail.params.interval.is_some() {
                text += "\n";
            }
            text += &self.named(&line);
        }
        if self.client.verbose && !detail.server.lines.is_empty() {
            text += "\n";
            text += &self.server_lines(detail, loss.filter(|_| sends));
        }
        text
    }

    /// The server's summary under the client's name, with the loss that only the client knows.
    fn server_lines(&self, detail: &Detail, loss: Option<Loss>) -> String {
        let server = LineFormatter::new(&detail.params, Role::Server, self.client.name.as_deref());
        let mut text = String::new();
        let of_cpu_time = |line: &str| line.contains("KB/cpu") || line.contains("cpu_seconds");
        let shown = |line: &&String| self.client.very_verbose || !of_cpu_time(line);
        for line in detail.server.lines.iter().filter(shown) {
            let said =
                line.split_once(": ").filter(|(formatter, _)| formatter.starts_with("nuttcp-"));
            text += &server.line(said.map_or(line, |(_, said)| said));
            if line.contains("real seconds") || line.contains("real_seconds") {
                text.extend(loss.map(|loss| server.loss(loss)));
            }
        }
        text
    }
}
