//! HTTP/1.1 requests up to the head of the response. Each gets a connection of its own, and
//! none asks for compression.

use super::url::Url;
use crate::{
    Error,
    connection::{Connection, REQUESTING},
    errors,
    job::{Dialer, Stopwatch},
    tls::TlsConfig,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use model::{Credentials, text::printable};
use std::sync::OnceLock;
use ureq_proto::{
    client::{
        Call, RecvResponseResult, SendRequestResult,
        state::{Prepare, RecvBody},
    },
    http::{Method, Request, Response, StatusCode, header},
    parser::try_parse_response,
};

const MAX_REDIRECTS: usize = 10;
const MAX_HEADERS: usize = 128;
/// Enough for `100 Continue` and early hints; a server that goes on is not answering.
const MAX_INTERIM_RESPONSES: usize = 16;

pub type Head = Response<()>;
pub type Headers<'a> = &'a [(&'static str, String)];

pub struct Client {
    pub dialer: Dialer,
    /// The URL that the user gave, which is the only origin to get the credentials.
    pub origin: Url,
    pub credentials: Option<Credentials>,
    pub tls_config: OnceLock<TlsConfig>,
}

pub enum Next {
    Body(Box<Call<RecvBody>>),
    Redirect(Url),
    Nothing,
}

/// Where a request ended up.
pub struct Exchange {
    pub url: Url,
    pub connection: Connection,
    pub head: Head,
    pub next: Next,
}

/// The library's errors can quote a header, and so a token.
pub fn invalid_response(_: impl std::error::Error) -> Error {
    Error::protocol("the server's answer is not valid HTTP; check the URL's scheme and port")
}

impl Client {
    pub fn connect(
        &self,
        url: &Url,
        mut stopwatch: Option<&mut Stopwatch>,
    ) -> Result<Connection, Error> {
        if url.is_secure() && self.tls_config.get().is_none() {
            let tls_config = TlsConfig::load(self.dialer.plan.ca_file.as_deref())?;
            self.tls_config.get_or_init(|| tls_config);
            stopwatch.as_deref_mut().map(Stopwatch::skip);
        }
        let mut connection = self.dialer.connect(&url.host(), url.port())?;
        stopwatch.as_deref_mut().map(Stopwatch::connected);
        if let Some(tls_config) = self.tls_config.get().filter(|_| url.is_secure()) {
            connection.start_tls(tls_config, &url.host())?;
            stopwatch.map(Stopwatch::logged_in);
        }
        connection.step = REQUESTING;
        Ok(connection)
    }

    fn call(&self, method: Method, url: &Url, headers: Headers) -> Result<Call<Prepare>, Error> {
        let mut request = (Request::builder().method(method).uri(url.uri().clone()))
            .header(header::USER_AGENT, model::PROGRAM.replace(' ', "/"))
            .header(header::ACCEPT, "*/*")
            .header(header::ACCEPT_ENCODING, "identity");
        if let Some(login) =
            self.credentials.as_ref().filter(|_| self.origin.shares_credentials_with(url))
        {
            let pair = format!("{}:{}", login.user, login.password.expose());
            let value = format!("Basic {}", BASE64_STANDARD.encode(pair));
            request = request.header(header::AUTHORIZATION, value);
        }
        let request = headers.iter().fold(request, |all, (name, value)| all.header(*name, value));
        Call::new(request.body(()).map_err(invalid_response)?).map_err(invalid_response)
    }

    /// Sends a request's line and headers.
    pub fn send_head(
        &self,
        connection: &mut Connection,
        (method, url): (Method, &Url),
        headers: Headers,
    ) -> Result<SendRequestResult, Error> {
        let too_long = |_| Error::unsupported("the URL or the password is too long");
        let mut call = self.call(method, url, headers)?.proceed();
        let mut buffer = vec![0; 96 * 1024];
        while !call.can_proceed() {
            let length = call.write(&mut buffer).map_err(too_long)?;
            connection.send(&buffer[..length])?;
        }
        call.proceed().map_err(invalid_response)?.ok_or_else(|| connection.closed())
    }

    /// Makes a request that has no body, and reads the head of its response.
    pub fn request(
        &self,
        connection: &mut Connection,
        (method, url): (Method, &Url),
        headers: Headers,
    ) -> Result<(Head, Next), Error> {
        let sent = self.send_head(connection, (method, url), headers)?;
        let SendRequestResult::RecvResponse(mut call) = sent else {
            return Err(Error::protocol("the request needs a body"));
        };
        let head = read_final(connection, |input| call.try_response(input, false))?;
        let location = head.headers().get("location").filter(|_| head.status().is_redirection());
        let next = match (location, call.proceed()) {
            (Some(location), _) => Next::Redirect(url.join(location.as_bytes())?),
            (None, Some(RecvResponseResult::RecvBody(call))) => Next::Body(call.into()),
            _ => Next::Nothing,
        };
        Ok((head, next))
    }

    /// As [`Self::request`], connecting and following redirects.
    pub fn follow(
        &self,
        method: Method,
        headers: Headers,
        mut stopwatch: Option<&mut Stopwatch>,
    ) -> Result<Exchange, Error> {
        let mut url = self.origin.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut connection = self.connect(&url, stopwatch.as_deref_mut())?;
            let (head, next) = self.request(&mut connection, (method.clone(), &url), headers)?;
            let Next::Redirect(location) = next else {
                return Ok(Exchange { url, connection, head, next });
            };
            if let Some(stopwatch) = &mut stopwatch {
                stopwatch.asked(std::time::Instant::now());
            }
            url = location;
        }
        Err(errors::refused(
            format!("get {}", self.origin),
            format!("it redirects more than {MAX_REDIRECTS} times"),
        ))
    }
}

/// Feeds `parse` until it gives the response that follows any interim ones.
fn read_final(
    connection: &mut Connection,
    mut parse: impl FnMut(&[u8]) -> Result<(usize, Option<Head>), ureq_proto::Error>,
) -> Result<Head, Error> {
    let mut read_one = |connection: &mut Connection| loop {
        let (used, head) = parse(connection.buffered()).map_err(invalid_response)?;
        connection.consume(used);
        if head.is_some() || used > 0 {
            return Ok::<_, Error>(head);
        }
        connection.receive_more()?;
    };
    for _ in 0..MAX_INTERIM_RESPONSES {
        if let Some(head) = connection.reply(&mut read_one)? {
            return Ok(head);
        }
    }
    Err(Error::protocol("the server sends interim responses without end"))
}

/// Takes the next response's head, interim or final, if all of it has arrived.
pub fn buffered_head(connection: &mut Connection) -> Result<Option<Head>, Error> {
    let parsed =
        try_parse_response::<MAX_HEADERS>(connection.buffered()).map_err(invalid_response)?;
    Ok(parsed.map(|(used, head)| {
        connection.consume(used);
        head
    }))
}

/// Waits for the final answer to an upload.
pub fn read_upload_response(connection: &mut Connection) -> Result<Head, Error> {
    read_final(connection, |input| {
        let parsed = try_parse_response::<MAX_HEADERS>(input)?;
        let skip_interim = |(used, head): (usize, Head)| {
            (used, Some(head).filter(|head| !head.status().is_informational()))
        };
        Ok(parsed.map_or((0, None), skip_interim))
    })
}

pub fn header_text<'a>(head: &'a Head, name: &str) -> Option<&'a str> {
    head.headers().get(name)?.to_str().ok().map(str::trim)
}

pub fn server_program(head: &Head) -> Option<String> {
    header_text(head, "server").map(|name| printable(name, 80))
}

/// A status that is not the hoped-for one, with what it usually means.
pub fn refusal(method: Method, url: &Url, status: StatusCode) -> Error {
    let put = method == Method::PUT;
    let advice = match status.as_u16() {
        301..=308 => "; give the URL that it redirects to",
        401 => "; give the right user, as in https://USER@HOST/PATH, and password",
        403 => "; permission denied",
        404 | 409 if put => "; the folder must exist and take uploads",
        404 | 410 => "; there is no such file",
        405 | 501 if put => "; the server takes no uploads there",
        411 => "; the server needs the size first, so use --bytes without --time",
        413 => "; use a smaller --bytes",
        429 | 503 => "; the server is busy, or allows fewer --streams",
        500 if put => "; the far disk may be full, or the folder not writable",
        507 => "; the far disk is full",
        _ => "",
    };
    let reason = status.canonical_reason().map(|text| format!(" {text}")).unwrap_or_default();
    let action = format!("{} {url}", method.as_str().to_lowercase());
    errors::refused(action, format!("HTTP {}{reason}{advice}", status.as_u16()))
}
