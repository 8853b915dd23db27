//! FTP's control connection (RFC 959, 2428, 3659 and 4217): commands and their replies.

use crate::{Error, connection::Connection, errors};
use model::{Secret, text::printable};
use std::fmt;

/// More lines than any greeting has.
const MAX_LINES: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub code: u16,
    /// The last line, without the code.
    pub text: String,
}

impl Reply {
    pub fn is_preliminary(&self) -> bool {
        self.code / 100 == 1
    }

    pub fn is_done(&self) -> bool {
        self.code / 100 == 2
    }

    /// The port in an answer to `EPSV` or `PASV`. The address in the latter is ignored: behind
    /// NAT it is wrong, and following it would let a server aim goodput at another host.
    pub fn passive_port(&self) -> Option<u16> {
        let numbers = self.text.split(|c: char| !c.is_ascii_digit() && c != ',');
        let mut lists = numbers.map(|list| list.split(',').map_while(|n| n.parse().ok()).collect());
        lists.find_map(|list: Vec<u16>| match (self.code, &list[..]) {
            (229, &[port]) => Some(port),
            (227, &[_, _, _, _, high @ ..256, low @ ..256]) => Some(high << 8 | low),
            _ => None,
        })
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server says '{} {}'", self.code, self.text)
    }
}

pub struct Control {
    pub connection: Connection,
    /// Blanked in replies, which some servers quote the command in.
    pub secret: Option<Secret>,
}

impl Control {
    pub fn command(&mut self, line: &str) -> Result<Reply, Error> {
        self.connection.send(format!("{line}\r\n").as_bytes())?;
        self.reply()
    }

    /// A command that must succeed.
    pub fn call_checked(&mut self, line: &str, action: &str) -> Result<(), Error> {
        let reply = self.command(line)?;
        if reply.is_done() { Ok(()) } else { Err(errors::refused(action, reply)) }
    }

    pub fn reply(&mut self) -> Result<Reply, Error> {
        self.connection.reply(|connection| Self::read_reply(connection, self.secret.as_ref()))
    }

    fn read_reply(connection: &mut Connection, secret: Option<&Secret>) -> Result<Reply, Error> {
        let mut line = connection.line()?;
        let code = line.get(..3).and_then(|code| code.parse().ok()).filter(|code| *code >= 100);
        let Some(code) = code else {
            let text = printable(&line, 60);
            return Err(Error::protocol(format!("this is not an FTP server: it says '{text}'")));
        };
        let digits = line[..3].to_owned();
        for _ in 0..MAX_LINES {
            if let Some(text) = line.strip_prefix(&digits).filter(|text| !text.starts_with('-')) {
                let secret = secret.map(Secret::expose).filter(|s| !s.is_empty());
                let text = secret.map_or(text.into(), |secret| text.replace(secret, "***"));
                return Ok(Reply { code, text: printable(text.trim(), 200) });
            }
            line = connection.line()?;
        }
        Err(Error::protocol("the FTP server sent an endless reply"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passive_ports_are_found_however_they_are_wrapped() {
        for (code, text, port) in [
            (229, "Entering Extended Passive Mode (|||6446|)", Some(6446)),
            (227, "Entering Passive Mode (10,0,0,1,195,80).", Some(50_000)),
            (227, "=127,0,0,1,4,1", Some(1025)),
            (227, "(10,0,0,1,256,1)", None),
            (229, "(|||70000|)", None),
            (500, "EPSV 2 not understood", None),
        ] {
            assert_eq!(Reply { code, text: text.into() }.passive_port(), port, "{text}");
        }
    }
}
