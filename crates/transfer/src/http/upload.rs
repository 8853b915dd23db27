//! PUT, to a name that is not in use, followed by DELETE.

use super::{
    client::{Client, Head, buffered_head, read_verdict, refusal, server_program},
    url::Url,
};
use crate::{
    Error,
    connection::{Arrival, CLEANING_UP, CONFIRMING, Connection, TRANSFERRING},
    job::{Job, Stream, open_more},
    lane::Lane,
    share::{Share, temporary_name},
};
use os::Socket;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use ureq_proto::http::{Method, StatusCode};

/// How long to wait for `100 Continue`, which not every server sends. curl waits as long.
const CONTINUE_PATIENCE: Duration = Duration::from_secs(1);
/// How often a running upload looks whether the server has refused it.
const LISTEN_EVERY: Duration = Duration::from_millis(20);

struct Upload {
    client: Arc<Client>,
    url: Url,
    link: Connection,
    share: Share,
    /// Whether the size is left open, because `--time` may end the upload.
    chunked: bool,
    /// Whether the server may hold a file of ours.
    made: bool,
    program: Option<String>,
}

fn is_absent(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE)
}

pub fn prepare(job: &mut Job, client: &Arc<Client>) -> Result<Vec<Box<dyn Stream>>, Error> {
    let found = client.follow(Method::HEAD, &[], None)?;
    // A redirect to another host is to a mirror or a login page, and no place to write to.
    let here = found.url.host() == client.origin.host()
        && (found.url.is_secure() || !client.origin.is_secure());
    let url = if here { found.url } else { client.origin.clone() };
    let shares = job.endless_shares(true);
    let unused = here && is_absent(found.head.status()) && !url.path().ends_with('/');
    let own_name = unused && shares.len() == 1;
    drop(found.link);

    job.watch.skip();
    let first = client.connect(&url, Some(&mut job.watch))?;
    let others = open_more(shares.len() - 1, false, || client.connect(&url, None))?;
    if url.is_secure() {
        job.watch.logged_in()
    } else {
        job.watch.connected()
    }
    let stream = |(link, share)| -> Result<Box<dyn Stream>, Error> {
        Ok(Box::new(Upload {
            client: client.clone(),
            url: if own_name { url.clone() } else { url.beside(&temporary_name()?)? },
            link,
            share,
            chunked: job.plan.time.is_some(),
            made: false,
            program: server_program(&found.head),
        }))
    };
    std::iter::once(first).chain(others).zip(shares).map(stream).collect()
}

impl Stream for Upload {
    fn share(&self) -> Share {
        self.share
    }

    fn tcp(&self) -> Option<Arc<Socket>> {
        self.link.tcp()
    }

    fn server_program(&self) -> Option<String> {
        self.program.clone()
    }

    fn transfer(&mut self, lane: &mut Lane) -> Result<(), Error> {
        self.announce()?;
        self.made = true;
        self.link.step = TRANSFERRING;
        lane.begin();
        let early = match self.send_body(lane) {
            Ok(early) => early,
            // A server that refuses an upload often closes too, and its words say more.
            Err(lost @ Error::Lost { .. }) => Some(read_verdict(&mut self.link).map_err(|_| lost)?),
            Err(error) => return Err(error),
        };
        if let Some(head) = early {
            self.check(&head)?;
            let reason = "the server answered before it had the data, so nothing is confirmed";
            return Err(Error::refused(format!("put {}", self.url), reason));
        }
        self.link.step = CONFIRMING;
        lane.await_answer(&mut self.link)?;
        let verdict = read_verdict(&mut self.link)?;
        self.check(&verdict).map(|()| lane.confirm())
    }

    fn clean_up(&mut self) -> Result<(), Error> {
        self.link.hang_up();
        let ask = |method| {
            let mut link = self.client.connect(&self.url, None)?;
            link.step = CLEANING_UP;
            Ok(self.client.ask(&mut link, (method, &self.url), &[])?.0.status())
        };
        let failed = |error: Error| Error::refused(format!("delete {}", self.url), error);
        match self.made.then(|| ask(Method::DELETE)).transpose().map_err(failed)? {
            // Servers that exist for speed tests discard uploads, and allow no deleting.
            Some(status) if !status.is_success() && !is_absent(status) => {
                let gone = ask(Method::HEAD).is_ok_and(is_absent);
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
        self.made &= !head.status().is_client_error();
        Err(refusal(Method::PUT, &self.url, head.status()))
    }

    /// Sends the head, and gives the server the chance to refuse before any data is timed.
    fn announce(&mut self) -> Result<(), Error> {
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
        self.client.send_head(&mut self.link, (Method::PUT, &self.url), &headers)?;
        let deadline = Instant::now() + CONTINUE_PATIENCE.min(self.client.dialer.plan.timeout / 2);
        while Instant::now() < deadline {
            match buffered_head(&mut self.link)? {
                Some(head) if head.status().is_informational() => break,
                Some(head) => {
                    self.made = head.status().is_success();
                    return Err(refusal(Method::PUT, &self.url, head.status()));
                }
                None if self.link.receive()? == Arrival::Closed => return Err(self.link.closed()),
                None => {}
            }
        }
        Ok(())
    }

    /// Gives the server's answer if it came before the end of the body.
    fn send_body(&mut self, lane: &mut Lane) -> Result<Option<Head>, Error> {
        let (mut sent, mut listened) = (0, Instant::now());
        while self.share.left(sent) > 0 && !lane.is_over() {
            if listened.elapsed() > LISTEN_EVERY {
                listened = Instant::now();
                self.link.receive_now()?;
                match buffered_head(&mut self.link)? {
                    Some(head) if !head.status().is_informational() => return Ok(Some(head)),
                    _ => {}
                }
            }
            sent += lane.send(&mut self.link, self.share.left(sent), self.chunked)?;
        }
        match self.chunked {
            true => self.link.send(b"0\r\n\r\n")?,
            // A body that is shorter than announced is never confirmed.
            false if self.share.left(sent) > 0 => return Err(Error::Interrupted),
            false => {}
        }
        self.link.push();
        Ok(None)
    }
}
