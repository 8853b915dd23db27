//! From what OpenSSH writes as it fails, to the cause and what to do.

use crate::{Error, errors};
use model::text::printable;
use session::ErrorCode;

/// Messages of ssh's, and their meaning. The first that fits is the cause of the others.
const CAUSES: [(&str, &str); 9] = [
    (
        "HOST IDENTIFICATION HAS CHANGED",
        "the server's host key has changed, which could be an attack; if the change is genuine, \
         remove the old key with 'ssh-keygen -R'",
    ),
    (
        "Host key verification failed",
        "the server's host key is unknown; log in once with ssh to check and accept it, \
         or pass --ssh-option StrictHostKeyChecking=accept-new",
    ),
    ("UNPROTECTED PRIVATE KEY", "ssh ignores a key that others can read; run 'chmod 600' on it"),
    (
        "Permission denied (",
        "authentication failed: the server accepted no key or password; \
         check the user name and --identity",
    ),
    ("Too many authentication failures", "too many keys were tried; name one with --identity"),
    ("subsystem request failed", "the server does not offer SFTP to this account"),
    ("Unable to negotiate", "ssh and the server have no algorithm in common"),
    ("timed out", "the server did not answer in time; check the port, or raise --timeout"),
    ("exchange_identification", "no SSH server answered; check the port, or use fewer --streams"),
];

/// The last two lines that say anything.
pub fn stderr_tail(stderr: &str) -> String {
    let lines = stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut last: Vec<_> = lines.rev().take(2).map(|line| printable(line, 200)).collect();
    last.reverse();
    last.join(" ")
}

pub fn explain(error: Error, stderr: &str) -> Error {
    let words = stderr_tail(stderr);
    match (error.code(), error.step()) {
        (ErrorCode::Lost, Some(step)) if !words.is_empty() => {
            let logging_in = step == crate::connection::LOGGING_IN;
            match CAUSES.iter().find(|(pattern, _)| logging_in && stderr.contains(pattern)) {
                Some((_, cause)) => errors::login(format!("{cause} (ssh says: {words})")),
                None if logging_in => errors::login(format!("cannot log in; ssh says: {words}")),
                None => errors::lost(step, format!("ssh says: {words}")),
            }
        }
        // Some servers print a link to follow, and wait.
        (ErrorCode::TimedOut, _) if !words.is_empty() => {
            errors::login(format!("{error} (ssh says: {words})"))
        }
        _ => error,
    }
}
