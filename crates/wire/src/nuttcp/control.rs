//! The control connection as two state machines, one for each role: bytes in, messages out.

use super::{
    END_OF_INTERVALS, IntervalLine, NEW_DATA_PORT, OLD_DATA_PORT, Params, ParamsError,
    lines::{LONGEST_LINE, Lines},
};
use model::text::printable;
use std::fmt;

const HELLO: &str = "HELO nuttcp v";
/// A real report has about 15 lines.
const MOST_TEXT_LINES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16, pub u16, pub u16);

impl Version {
    pub const CLAIMED: Self = Self(6, 1, 2);
    /// The first to take `timeout`, `interval`, `reverse`, `format` and `irate`.
    pub const OLDEST: Self = Self(3, 6, 1);

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.').map(|part| {
            let digits = part.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse().ok()
        });
        Some(Self(parts.next()??, parts.next()??, parts.next()??))
    }

    /// The port that a firewall in front of this version most likely leaves open.
    pub fn data_port(self) -> u16 {
        if self < Self(6, 2, 8) { OLD_DATA_PORT } else { NEW_DATA_PORT }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// The first line in either direction.
pub fn greeting() -> String {
    format!("{HELLO}{}\n", Version::CLAIMED)
}

/// Whether a connection that began with these bytes comes from a nuttcp client.
pub fn is_greeting(first_bytes: &[u8]) -> bool {
    first_bytes.starts_with(b"HELO")
}

pub fn acceptance() -> String {
    format!("OK v{}\n", Version::CLAIMED)
}

/// The answer to a parameter line that will not be served. A client prints it after "server ".
pub fn refusal(reason: &str) -> String {
    format!("KO\nrefused the test: {}\nKO\n", printable(reason, 400))
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ControlError {
    #[error("a control line is longer than {LONGEST_LINE} bytes")]
    LineTooLong,
    #[error("the report is longer than {MOST_TEXT_LINES} lines")]
    TooMuchText,
    #[error("the far end does not speak nuttcp; it said '{0}'")]
    NotNuttcp(String),
    #[error("the server runs nuttcp {0}; goodput needs {oldest} or later", oldest = Version::OLDEST)]
    TooOld(Version),
    #[error("the server refused the test: {0}")]
    Refused(String),
    #[error(transparent)]
    Params(#[from] ParamsError),
}

fn not_nuttcp(line: &str) -> ControlError {
    ControlError::NotNuttcp(printable(line, 40))
}

fn greeted(line: &str) -> Result<Version, ControlError> {
    line.strip_prefix(HELLO).and_then(Version::parse).ok_or_else(|| not_nuttcp(line))
}

#[derive(Debug, Clone, PartialEq)]
pub enum FromServer {
    /// Answer it with the parameter line.
    Greeting(Version),
    Accepted,
    Interval(IntervalLine),
    /// A line of the report, for [`super::Report::absorb`].
    Text(String),
}

#[derive(Debug, Default)]
enum ClientStep {
    #[default]
    Greeting,
    Verdict,
    Reasons(Vec<String>),
    Report,
}

/// Reads what a server says to a client that has sent its [`greeting`].
#[derive(Debug, Default)]
pub struct ClientControl {
    lines: Lines,
    step: ClientStep,
    text_lines: usize,
}

impl ClientControl {
    pub fn push(&mut self, bytes: &[u8]) {
        self.lines.push(bytes);
    }

    /// The next message, or `None` until more bytes arrive.
    pub fn pop(&mut self) -> Result<Option<FromServer>, ControlError> {
        while let Some(line) = self.lines.pop()? {
            if let Some(message) = self.read(line)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn read(&mut self, line: String) -> Result<Option<FromServer>, ControlError> {
        if let (ClientStep::Report, Some(interval)) = (&self.step, IntervalLine::parse(&line)) {
            return Ok(Some(FromServer::Interval(interval)));
        }
        self.text_lines += 1;
        if self.text_lines > MOST_TEXT_LINES {
            return Err(ControlError::TooMuchText);
        }
        match &mut self.step {
            ClientStep::Greeting | ClientStep::Verdict if line == "KO" => {
                self.step = ClientStep::Reasons(Vec::new());
                Ok(None)
            }
            ClientStep::Greeting => {
                let version = greeted(&line)?;
                if version < Version::OLDEST {
                    return Err(ControlError::TooOld(version));
                }
                self.step = ClientStep::Verdict;
                Ok(Some(FromServer::Greeting(version)))
            }
            ClientStep::Verdict if line.starts_with("OK") => {
                self.step = ClientStep::Report;
                Ok(Some(FromServer::Accepted))
            }
            ClientStep::Verdict => Err(not_nuttcp(&line)),
            ClientStep::Reasons(reasons) if line == "KO" => {
                Err(ControlError::Refused(printable(&reasons.join("; "), 400)))
            }
            ClientStep::Reasons(reasons) => {
                reasons.push(line.trim_start_matches("refused the test: ").to_owned());
                Ok(None)
            }
            ClientStep::Report if line.is_empty() || line == END_OF_INTERVALS => Ok(None),
            ClientStep::Report => Ok(Some(FromServer::Text(line))),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum FromClient {
    /// Answer it with [`greeting`].
    Greeting(Version),
    /// Answer it with [`acceptance`] or [`refusal`]. A client says nothing after this.
    Params(Params),
}

/// Reads what a client says to a server.
#[derive(Debug, Default)]
pub struct ServerControl {
    lines: Lines,
    greeted: bool,
}

impl ServerControl {
    pub fn push(&mut self, bytes: &[u8]) {
        self.lines.push(bytes);
    }

    /// The next message, or `None` until more bytes arrive.
    pub fn pop(&mut self) -> Result<Option<FromClient>, ControlError> {
        let Some(line) = self.lines.pop()? else { return Ok(None) };
        Ok(Some(match std::mem::replace(&mut self.greeted, true) {
            false => FromClient::Greeting(greeted(&line)?),
            true => FromClient::Params(Params::parse(&line)?),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(text: &str) -> Result<Vec<FromServer>, ControlError> {
        let mut control = ClientControl::default();
        let mut messages = Vec::new();
        for byte in text.bytes() {
            control.push(&[byte]);
            messages.extend(control.pop()?);
        }
        Ok(messages)
    }

    #[test]
    fn a_session_reads_the_same_a_byte_at_a_time() {
        let messages = heard(
            "HELO nuttcp v8.2.2\r\nOK v8.2.2\n    0.2500 MB /   0.40 sec =    5.2428 Mbps\nDONE\n\
             nuttcp-r: \x1b[2Jhello\n",
        )
        .unwrap();
        assert_eq!(messages[..2], [FromServer::Greeting(Version(8, 2, 2)), FromServer::Accepted]);
        assert!(matches!(&messages[2], FromServer::Interval(line) if line.bytes == 262_144));
        assert_eq!(messages[3..], [FromServer::Text("nuttcp-r:  [2Jhello".into())]);
    }

    #[test]
    fn a_refusal_carries_its_reasons() {
        let refused = |reason: &str| Err(ControlError::Refused(reason.into()));
        assert_eq!(heard(&(greeting() + &refusal("busy\nKO"))), refused("busy KO"));
        assert_eq!(heard("KO\ninvalid tos\ntos = 300\nKO\n"), refused("invalid tos; tos = 300"));
    }

    #[test]
    fn strangers_and_floods_are_errors() {
        assert_eq!(heard("SSH-2.0\n"), Err(ControlError::NotNuttcp("SSH-2.0".into())));
        assert_eq!(heard("HELO nuttcp v3.1.0\n"), Err(ControlError::TooOld(Version(3, 1, 0))));
        assert_eq!(heard(&"x".repeat(LONGEST_LINE)), Err(ControlError::LineTooLong));
        let flood = greeting() + &acceptance() + &"\n".repeat(MOST_TEXT_LINES);
        assert_eq!(heard(&flood), Err(ControlError::TooMuchText));
    }

    #[test]
    fn a_server_hears_a_greeting_and_then_parameters() {
        let mut control = ServerControl::default();
        control.push((greeting() + &Params::default().line()).as_bytes());
        assert_eq!(control.pop(), Ok(Some(FromClient::Greeting(Version::CLAIMED))));
        assert_eq!(control.pop(), Ok(Some(FromClient::Params(Params::default()))));
        assert_eq!(control.pop(), Ok(None));
    }
}
