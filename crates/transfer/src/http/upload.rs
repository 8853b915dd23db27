//! PUT, to a name that is not in use, followed by DELETE.

use super::{
    client::{Client, Head, buffered_head, read_upload_response, refusal, server_program},
    url::Url,
};
use crate::{
    Error,
    connection::{CLEANING_UP, CONFIRMING, Connection, ReadOutcome, TRANSFERRING},
    errors,
    job::{Channel, Job, open_connections},
    share::{Share, temporary_name},
    stream::TransferStream,
};
use os::Socket;
use session::ErrorCode;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use ureq_proto::http::{Method, StatusCode};

/// How long to wait for `100 Continue`, which not every server sends. curl waits as long.
const CONTINUE_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a running upload looks whether the server has refused it.
const RESPONSE_POLL_INTERVAL: Duration = Duration::from_millis(20);

struct Upload {
    client: Arc<Client>,
    url: Url,
    connection: Connection,
    share: Share,
    /// Whether the size is left open, because `--time` may end the upload.
    chunked: bool,
    /// Whether the server may hold a file of ours.
    created: bool,
    program: Option<String>,
}

fn is_absent(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE)
}

pub fn prepare(job: &mut Job, client: &Arc<Client>) -> Result<Vec<Box<dyn Channel>>, Error> {
    let found = client.follow(Method::HEAD, &[], None)?;
    // A redirect to another host is to a mirror or a login page, and no place to write to.
    let here = found.url.host() == client.origin.host()
        && (found.url.is_secure() || !client.origin.is_secure());
    let url = if here { found.url } else { client.origin.clone() };
    let shares = job.unbounded_shares(true);
    let unused = here && is_absent(found.head.status()) && !url.path().ends_with('/');
    let own_name = unused && shares.len() == 1;
    drop(found.connection);

    job.stopwatch.skip();
    let first = client.connect(&url, Some(&mut job.stopwatch))?;
    let others = open_connections(shares.len() - 1, false, || client.connect(&url, None))?;
    job.stopwatch.opened(url.is_secure());
    let stream = |(connection, share)| -> Result<Box<dyn Channel>, Error> {
        Ok(Box::new(Upload {
            client: client.clone(),
            url: if own_name { url.clone() } else { url.sibling(&temporary_name()?)? },
            connection,
            share,
            chunked: job.plan.time.is_some(),
            created: false,
            program: server_program(&found.head),
        }))
    };
    std::iter::once(first).chain(others).zip(shares).map(stream).collect()
}

impl Channel for Upload {
    fn share(&self) -> Share {
        self.share
    }

    fn tcp(&self) -> Option<Arc<Socket>> {
        self.connection.tcp()
    }

    fn server_program(&self) -> Option<String> {
        self.program.clone()
    }

    fn transfer(&mut self, stream: &mut TransferStream) -> Result<(), Error> {
        self.send_put_head()?;
        self.created = true;
        self.connection.step = TRANSFERRING;
        stream.begin();
        let early = match self.send_body(stream) {
            Ok(early) => early,
            // A server that refuses an upload often closes too, and its response says more.
            Err(lost) if lost.code() == ErrorCode::Lost => {
                Some(read_upload_response(&mut self.connection).map_err(|_| lost)?)
            }
            Err(error) => return Err(error),
        };
        if let Some(head) = early {
            self.check(&head)?;
            let reason = "the server answered before it had the data, so nothing is confirmed";
            return Err(errors::refused(format!("put {}", self.url), reason));
        }
        self.connection.step = CONFIRMING;
        stream.await_answer(&mut self.connection)?;
        let verdict = read_upload_response(&mut self.connection)?;
        self.check(&verdict).map(|()| stream.confirm())
    }

    fn clean_up(&mut self) -> Result<(), Error> {
        self.connection.shutdown();
        let request = |method| {
            let mut connection = self.client.connect(&self.url, None)?;
            connection.step = CLEANING_UP;
            Ok(self.client.request(&mut connection, (method, &self.url), &[])?.0.status())
        };
        let failed = |error: Error| errors::refused(format!("delete {}", self.url), error);
        match self.created.then(|| request(Method::DELETE)).transpose().map_err(failed)? {
            // Servers that exist for speed tests discard uploads, and allow no deleting.
            Some(status) if !status.is_success() && !is_absent(status) => {
                let gone = request(Method::HEAD).is_ok_and(is_absent);
                if gone { Ok(()) } else { Err(refusal(Method::DELETE, &self.url, status)) }
            }
            _ => Ok(()),
        }
    }
}

impl Upload {
    fn check(&mut self, head: &Head) -> Result<(), Error> {
        if head.status().is_success() {
            return Ok(());
        }
        // With 412, someone else's file has taken the name, and must not be deleted.
        self.created &= !head.status().is_client_error();
        Err(refusal(Method::PUT, &self.url, head.status()))
    }

    /// Sends the head, and gives the server the chance to refuse before any data is timed.
    fn send_put_head(&mut self) -> Result<(), Error> {
        let size = match self.chunked {
            true => ("transfer-encoding", "chunked".into()),
            false => ("content-length", self.share.left(0).to_string()),
        };
        let headers = [
            size,
            ("content-type", "application/octet-stream".into()),
            ("if-none-match", "*".into()),
            ("expect", "100-continue".into()),
        ];
        self.client.send_head(&mut self.connection, (Method::PUT, &self.url), &headers)?;
        let deadline = Instant::now() + CONTINUE_TIMEOUT.min(self.client.dialer.plan.timeout / 2);
        while Instant::now() < deadline {
            match buffered_head(&mut self.connection)? {
                Some(head) if head.status().is_informational() => break,
                Some(head) => {
                    self.created = head.status().is_success();
                    return Err(refusal(Method::PUT, &self.url, head.status()));
                }
                None if self.connection.receive()? == ReadOutcome::Closed => {
                    return Err(self.connection.closed());
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Gives the server's answer if it came before the end of the body.
    fn send_body(&mut self, stream: &mut TransferStream) -> Result<Option<Head>, Error> {
        let (mut sent, mut polled) = (0, Instant::now());
        while self.share.left(sent) > 0 && !stream.should_stop() {
            if polled.elapsed() > RESPONSE_POLL_INTERVAL {
                polled = Instant::now();
                self.connection.receive_now()?;
                match buffered_head(&mut self.connection)? {
                    Some(head) if !head.status().is_informational() => return Ok(Some(head)),
                    _ => {}
                }
            }
            sent += stream.send(&mut self.connection, self.share.left(sent), self.chunked)?;
        }
        match self.chunked {
            true => self.connection.send(b"0\r\n\r\n")?,
            // A body that is shorter than announced is never confirmed.
            false if self.share.left(sent) > 0 => return Err(errors::interrupted()),
            false => {}
        }
        self.connection.push();
        Ok(None)
    }
}
