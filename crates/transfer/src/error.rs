//! Why a transfer or a trace failed. No message holds a password or a URL's query.

use os::connect::ConnectError;
use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The plan or the target asks for something that this protocol cannot do.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}{advice}", advice = connect_advice(.0))]
    Connect(#[from] ConnectError),
    /// The far end could not be trusted, or did not let the user in.
    #[error("{0}")]
    Login(String),
    /// The server said no.
    #[error("cannot {action}: {reason}")]
    Refused { action: String, reason: String },
    #[error("{0}")]
    Protocol(String),
    #[error("the connection was lost {step}: {cause}")]
    Lost { step: &'static str, cause: String },
    #[error(
        "the server was silent for {} {step}; if it is only slow, raise --timeout",
        model::units::format_time(*seconds)
    )]
    Silent { step: &'static str, seconds: f64 },
    #[error("cannot {action} {}: {}", path.display(), os::describe(source))]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot {action}: {}", os::describe(source))]
    System { action: &'static str, source: io::Error },
    #[error("interrupted before any data was received or confirmed")]
    Interrupted,
}

fn connect_advice(error: &ConnectError) -> &'static str {
    match error {
        ConnectError::Refused { .. } => "; check the port, and that the server is running",
        _ => "",
    }
}

impl Error {
    pub fn refused(action: impl Into<String>, reason: impl ToString) -> Self {
        Self::Refused { action: action.into(), reason: reason.to_string() }
    }

    /// To ssh, Ctrl-C at its prompt is a wrong answer.
    pub fn unless_cancelled(self, cancel: &engine::Cancel) -> Self {
        if matches!(self, Self::Login(_)) && cancel.is_cancelled() {
            Self::Interrupted
        } else {
            self
        }
    }

    pub fn system(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::System { action, source }
    }
}
