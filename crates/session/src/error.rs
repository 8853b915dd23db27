//! Why a test failed: words for the user, and a code for programs.

use crate::Refusal;
pub use model::ErrorCode;
use model::{Role, Work, units::format_duration};
use os::{connect::ConnectError, options::OptionError};
use std::{fmt, io, time::Duration};

/// No message holds a password or a URL's query.
#[derive(Debug)]
pub struct Error {
    code: ErrorCode,
    message: String,
    step: Option<&'static str>,
    source: Option<Box<Source>>,
}

#[derive(Debug)]
enum Source {
    Connect(ConnectError),
    Refusal(Refusal),
}

impl Error {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), step: None, source: None }
    }

    pub fn stream_failed(error: &std::io::Error) -> Self {
        Self::new(ErrorCode::StreamFailed, format!("a data stream failed: {}", os::describe(error)))
    }

    /// A stream of requests has given up.
    pub fn unanswered() -> Self {
        let words = "a request was not answered in time: the path or the server has gone, or the \
                     path drops packets of this size; --timeout sets how long to wait";
        Self::new(ErrorCode::Stalled, words)
    }

    pub fn interrupted() -> Self {
        Self::new(ErrorCode::Interrupted, "interrupted before the test began")
    }

    pub fn unsupported(message: impl ToString) -> Self {
        Self::new(ErrorCode::Unsupported, message)
    }

    pub fn protocol(message: impl ToString) -> Self {
        Self::new(ErrorCode::Protocol, message)
    }

    /// A server said no. Only its words tell whether it is merely busy, or wants a login.
    pub fn denied(message: impl ToString) -> Self {
        const BUSY: [&str; 4] = ["try again later", "is shutting down", "HTTP 429", "HTTP 503"];
        let message = message.to_string();
        let code = match () {
            () if BUSY.iter().any(|words| message.contains(words)) => ErrorCode::Busy,
            () if message.contains("authentication failed") => ErrorCode::Authentication,
            () => ErrorCode::Denied,
        };
        Self::new(code, message)
    }

    pub fn stalled(work: Work, far_end: Role, waited: Duration) -> Self {
        let moved = if work == Work::Send { "was acknowledged" } else { "arrived" };
        let (waited, far_end) = (format_duration(waited), far_end.name());
        let message =
            format!("no data {moved} for {waited}; the {far_end} or the path has stopped");
        Self::new(ErrorCode::Stalled, message)
    }

    /// A failure of this host, with what was being tried.
    pub fn cannot(action: impl fmt::Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::from(error).map(|cause| format!("cannot {action}: {cause}"))
    }

    pub fn code(&self) -> ErrorCode {
        self.code
    }

    pub fn with_code(self, code: ErrorCode) -> Self {
        Self { code, ..self }
    }

    /// Notes what was being done, for a caller that can explain a failure of that step.
    pub fn during(self, step: &'static str) -> Self {
        Self { step: Some(step), ..self }
    }

    pub fn step(&self) -> Option<&'static str> {
        self.step
    }

    pub fn is_interrupted(&self) -> bool {
        self.code == ErrorCode::Interrupted
    }

    /// The same failure in other words.
    pub fn map(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    pub fn connect_error(&self) -> Option<&ConnectError> {
        match self.source.as_deref()? {
            Source::Connect(error) => Some(error),
            Source::Refusal(_) => None,
        }
    }

    /// The rule of this end's server that the test broke.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self.source.as_deref()? {
            Source::Refusal(refusal) => Some(refusal),
            Source::Connect(_) => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ConnectError> for Error {
    fn from(error: ConnectError) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        let code = match &error {
            ConnectError::UnknownHost { .. } | ConnectError::WrongFamily { .. } => {
                ErrorCode::UnknownHost
            }
            ConnectError::Refused { .. } => ErrorCode::Refused,
            ConnectError::TimedOut { .. } => ErrorCode::TimedOut,
            ConnectError::Failed { source, .. } => match source.kind() {
                ConnectionReset | BrokenPipe => ErrorCode::Closed,
                _ => ErrorCode::Unreachable,
            },
            ConnectError::Bind { .. } => ErrorCode::Local,
            ConnectError::Open { .. } | ConnectError::Option(_) => ErrorCode::SocketSetUp,
            ConnectError::Stopped => ErrorCode::Interrupted,
        };
        Self {
            code,
            message: error.to_string(),
            step: None,
            source: Some(Box::new(Source::Connect(error))),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let (code, message) = (refusal.code(), refusal.to_string());
        Self { code, message, step: None, source: Some(Box::new(Source::Refusal(refusal))) }
    }
}

impl From<OptionError> for Error {
    fn from(error: OptionError) -> Self {
        Self::new(ErrorCode::SocketSetUp, error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let in_use = error.kind() == io::ErrorKind::AddrInUse;
        Self::new(
            if in_use { ErrorCode::PortInUse } else { ErrorCode::Local },
            os::describe(&error),
        )
    }
}

#[test]
fn a_refusal_keeps_its_code_when_it_travels_as_words() {
    use Refusal::*;
    let busy = [Busy(1), BusyAddress(1), TotalStreams(1), Descriptors, Stopping];
    for refusal in busy.into_iter().chain([Streams(1), Rate(1), Address, Authentication]) {
        assert_eq!(Error::denied(&refusal).code(), refusal.code(), "{refusal}");
    }
}
