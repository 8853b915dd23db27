//! The ways in which a file transfer fails. No message holds a password or a URL's query.

use engine::Cancel;
use model::units::format_duration;
use session::{Error, ErrorCode};
use std::{fmt::Display, io, path::Path, time::Duration};

/// The far end could not be trusted, or did not let the user in.
pub fn login(message: impl ToString) -> Error {
    Error::new(ErrorCode::Authentication, message)
}

/// The server said no.
pub fn refused(action: impl Display, reason: impl Display) -> Error {
    Error::denied(format!("cannot {action}: {reason}"))
}

pub fn lost(step: &'static str, cause: impl Display) -> Error {
    Error::new(ErrorCode::Lost, format!("the connection was lost {step}: {cause}")).during(step)
}

pub fn silent(step: &str, waited: Duration) -> Error {
    let waited = format_duration(waited);
    let message =
        format!("the server was silent for {waited} {step}; if it is only slow, raise --timeout");
    Error::new(ErrorCode::TimedOut, message)
}

pub fn unfinished_reply(step: &str, waited: Duration, by_test_time: bool) -> Error {
    let (waited, flag) =
        (format_duration(waited), if by_test_time { "--time" } else { "--timeout" });
    let message = format!(
        "the server's reply was still not complete after {waited} {step}; if it is only slow, raise {flag}"
    );
    Error::new(ErrorCode::TimedOut, message)
}

pub fn file(action: &str, path: &Path, source: io::Error) -> Error {
    Error::cannot(format_args!("{action} {}", path.display()))(source)
}

pub fn interrupted() -> Error {
    Error::new(ErrorCode::Interrupted, "interrupted before any data was received or confirmed")
}

/// To ssh, Ctrl-C at its prompt is a wrong answer.
pub fn unless_cancelled(error: Error, cancel: &Cancel) -> Error {
    match error.code() == ErrorCode::Authentication && cancel.is_cancelled() {
        true => interrupted(),
        false => error,
    }
}
