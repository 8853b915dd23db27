//! As much HTTP/1.1 as goodput's own pages need: one request and one answer on each connection.

use percent_encoding::percent_decode_str;

/// The longest request head.
pub const MAX_HEAD_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Request {
    pub method: String,
    /// Percent-decoded, like the query.
    pub path: String,
    pub query: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not a valid HTTP request")]
pub struct Malformed;

impl Request {
    /// The head and its length in bytes, once it is whole.
    pub fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, Malformed> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = head.parse(bytes).map_err(|_| Malformed)? else {
            return if bytes.len() > MAX_HEAD_BYTES { Err(Malformed) } else { Ok(None) };
        };
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let header = |header: &httparse::Header| {
            (header.name.to_owned(), String::from_utf8_lossy(header.value).trim().to_owned())
        };
        let request = Self {
            method: head.method.unwrap_or_default().into(),
            path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: head.headers.iter().map(header).collect(),
            body: Vec::new(),
        };
        Ok(Some((request, length)))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Whether a header that is a list has this entry.
    pub fn lists(&self, name: &str, entry: &str) -> bool {
        self.header(name)
            .is_some_and(|list| list.split(',').any(|item| item.trim().eq_ignore_ascii_case(entry)))
    }

    /// The first value of a query parameter.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// What follows `scheme` in the Authorization header.
    pub fn credentials(&self, scheme: &str) -> Option<&str> {
        let (given, value) = self.header("authorization")?.split_once(' ')?;
        given.eq_ignore_ascii_case(scheme).then(|| value.trim())
    }

    /// Chunked bodies are not taken.
    pub fn body_length(&self) -> Result<usize, Malformed> {
        match (self.header("transfer-encoding"), self.header("content-length")) {
            (Some(_), _) => Err(Malformed),
            (None, length) => length.map_or(Ok(0), |length| length.parse().map_err(|_| Malformed)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    /// `None` where the body runs to the end of the connection.
    body: Option<Vec<u8>>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Some(body.into()), ..Self::streaming(content_type) }.status(status)
    }

    /// One line for a person.
    pub fn text(status: u16, line: impl std::fmt::Display) -> Self {
        Self::new(status, "text/plain; charset=utf-8", format!("{line}\n"))
    }

    /// A head whose body the caller goes on to write.
    pub fn streaming(content_type: &str) -> Self {
        Self { status: 200, headers: Vec::new(), body: None }
            .header("Content-Type", content_type)
            .header("Cache-Control", "no-store")
            .header("X-Content-Type-Options", "nosniff")
            .header("Referrer-Policy", "no-referrer")
            .header("Connection", "close")
    }

    pub(crate) fn switching() -> Self {
        Self { status: 101, headers: Vec::new(), body: None }
    }

    fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// A value cannot break out of its line.
    pub fn header(mut self, name: &'static str, value: impl AsRef<str>) -> Self {
        self.headers.push((name, model::text::printable(value.as_ref(), 2048)));
        self
    }

    pub fn encode(&self) -> Vec<u8> {
        let reason = match self.status {
            101 => "Switching Protocols",
            200..300 => "OK",
            300..400 => "Redirect",
            400..500 => "Client Error",
            _ => "Server Error",
        };
        let mut head = format!("HTTP/1.1 {} {reason}\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        head.extend(self.body.as_ref().map(|body| format!("Content-Length: {}\r\n", body.len())));
        [head.as_bytes(), b"\r\n", self.body.as_deref().unwrap_or_default()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_read_once_whole_with_its_query_decoded() {
        let bytes = b"GET /a%20b?target=%5B%3A%3A1%5D&x=1+2 HTTP/1.1\r\nAUTHORIZATION: bearer t\r\n\r\nrest";
        assert_eq!(Request::parse(&bytes[..30]), Ok(None));
        let (request, length) = Request::parse(bytes).unwrap().unwrap();
        assert_eq!((request.path.as_str(), &bytes[length..]), ("/a b", &b"rest"[..]));
        assert_eq!(
            [request.parameter("target"), request.parameter("x"), request.credentials("Bearer")],
            ["[::1]", "1 2", "t"].map(Some)
        );
    }

    #[test]
    fn an_endless_head_is_refused_and_a_header_stays_one_line() {
        assert_eq!(
            Request::parse(&[&b"GET /"[..], &[b'a'; MAX_HEAD_BYTES]].concat()),
            Err(Malformed)
        );
        let answer = Response::text(200, "").header("Name", "a\r\nEvil: 1").encode();
        assert!(String::from_utf8(answer).unwrap().contains("Name: a  Evil: 1\r\n"));
    }
}
