//! The control connection as a state machine: bytes in, messages out.

use super::{
    END_OF_INTERVALS, IntervalLine, NEW_DATA_PORT, OLD_DATA_PORT, Params, ParamsError,
    lines::{Lines, MAX_LINE},
};
use model::{Role, text::printable};
use std::fmt;

const HELLO: &str = "HELO nuttcp v";
const QUEUED: &str = "QUEUED ";
const REFUSED: &str = "refused the test: ";
/// A real report has about 15 lines.
const MAX_TEXT_LINES: usize = 200;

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

/// Only a client that said it is goodput is told that the server is.
pub fn acceptance(params: &Params) -> String {
    format!("OK v{}{}\n", Version::CLAIMED, if params.from_goodput { " goodput" } else { "" })
}

/// Only for a client that said it is goodput. nuttcp waits for its verdict without a limit.
pub fn queued(position: u32) -> String {
    format!("{QUEUED}{position}\n")
}

/// The answer to a parameter line that will not be served. A client prints it after "server ".
pub fn refusal(reason: &str) -> String {
    format!("KO\n{REFUSED}{}\nKO\n", printable(reason, 400))
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ControlError {
    #[error("a control line is longer than {MAX_LINE} bytes")]
    LineTooLong,
    #[error("the report is longer than {MAX_TEXT_LINES} lines")]
    TooMuchText,
    #[error("the far end does not speak nuttcp; it said '{0}'")]
    NotNuttcp(String),
    #[error("the far end runs nuttcp {0}; goodput needs {oldest} or later", oldest = Version::OLDEST)]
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
pub enum Message {
    /// A server answers it with its [`greeting`], a client with its parameter line.
    Greeting(Version),
    /// A server answers it with [`acceptance`] or [`refusal`].
    Params(Params),
    /// The place of a goodput client in a goodput server's queue.
    Queued(u32),
    Accepted {
        by_goodput: bool,
    },
    Interval(IntervalLine),
    /// A line of the far end's account, for [`super::Report::absorb`].
    Text(String),
}

#[derive(Debug)]
enum Step {
    Greeting,
    Params,
    Verdict,
    Reasons(Vec<String>),
    Report,
}

/// Reads what the far end says.
#[derive(Debug)]
pub struct Decoder {
    role: Role,
    lines: Lines,
    step: Step,
    text_lines: usize,
}

impl Decoder {
    /// For the end that plays `role`.
    pub fn new(role: Role) -> Self {
        Self { role, lines: Lines::default(), step: Step::Greeting, text_lines: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.lines.push(bytes);
    }

    /// The next message, or `None` until more bytes arrive.
    pub fn pop(&mut self) -> Result<Option<Message>, ControlError> {
        while let Some(line) = self.lines.pop()? {
            if let Some(message) = self.read(line)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn read(&mut self, line: String) -> Result<Option<Message>, ControlError> {
        let is_client = self.role == Role::Client;
        if let (Step::Report, true) = (&self.step, is_client)
            && let Some(interval) = IntervalLine::parse(&line)
        {
            return Ok(Some(Message::Interval(interval)));
        }
        if let (Step::Verdict, Some(position)) = (&self.step, super::scan::after(&line, QUEUED)) {
            return Ok(Some(Message::Queued(position)));
        }
        self.text_lines += 1;
        if self.text_lines > MAX_TEXT_LINES {
            return Err(ControlError::TooMuchText);
        }
        let (step, message) = match &mut self.step {
            Step::Greeting | Step::Verdict if is_client && line == "KO" => {
                (Step::Reasons(Vec::new()), None)
            }
            Step::Greeting => match greeted(&line)? {
                version if version < Version::OLDEST => return Err(ControlError::TooOld(version)),
                version if is_client => (Step::Verdict, Some(Message::Greeting(version))),
                version => (Step::Params, Some(Message::Greeting(version))),
            },
            Step::Params => (Step::Report, Some(Message::Params(Params::parse(&line)?))),
            Step::Verdict if line.starts_with("OK") => {
                (Step::Report, Some(Message::Accepted { by_goodput: line.ends_with(" goodput") }))
            }
            Step::Verdict => return Err(not_nuttcp(&line)),
            Step::Reasons(reasons) if line == "KO" => {
                return Err(ControlError::Refused(printable(&reasons.join("; "), 400)));
            }
            Step::Reasons(reasons) => {
                reasons.push(line.trim_start_matches(REFUSED).to_owned());
                return Ok(None);
            }
            Step::Report if line.is_empty() || line == END_OF_INTERVALS => return Ok(None),
            Step::Report => return Ok(Some(Message::Text(line))),
        };
        self.step = step;
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(text: &str) -> Result<Vec<Message>, ControlError> {
        let mut control = Decoder::new(Role::Client);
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
        assert_eq!(
            messages[..2],
            [Message::Greeting(Version(8, 2, 2)), Message::Accepted { by_goodput: false }]
        );
        assert!(matches!(&messages[2], Message::Interval(line) if line.bytes == 262_144));
        assert_eq!(messages[3..], [Message::Text("nuttcp-r:  [2Jhello".into())]);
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
        assert_eq!(heard(&"x".repeat(MAX_LINE)), Err(ControlError::LineTooLong));
        let flood = greeting() + &acceptance(&Params::default()) + &"\n".repeat(MAX_TEXT_LINES);
        assert_eq!(heard(&flood), Err(ControlError::TooMuchText));
    }

    #[test]
    fn a_server_hears_a_greeting_and_then_parameters() {
        let mut control = Decoder::new(Role::Server);
        control.push((greeting() + &Params::default().line()).as_bytes());
        assert_eq!(control.pop(), Ok(Some(Message::Greeting(Version::CLAIMED))));
        assert_eq!(control.pop(), Ok(Some(Message::Params(Params::default()))));
        assert_eq!(control.pop(), Ok(None));
    }
}
