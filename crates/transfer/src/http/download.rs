//! GET, whole or in ranges.

use super::{
    client::{
        Client, Exchange, Head, Next, header_text, invalid_response, refusal, server_program,
    },
    url::Url,
};
use crate::{
    Error,
    connection::{Connection, ReadOutcome, TRANSFERRING},
    errors,
    job::{Channel, Job, empty_file, open_connections},
    share::Share,
    stream::TransferStream,
};
use os::Socket;
use std::{sync::Arc, time::Instant};
use ureq_proto::{
    BodyMode,
    client::{Call, state::RecvBody},
    http::{Method, StatusCode},
};

const CHUNK_BUFFER_BYTES: usize = 64 * 1024;

struct Download {
    client: Arc<Client>,
    url: Url,
    connection: Connection,
    share: Share,
    /// The file's size, if the share is asked for as a range.
    ranged_size: Option<u64>,
    /// What follows the head, if the request has been made already.
    next: Option<Next>,
    program: Option<String>,
}

/// The first byte and the whole size in `Content-Range: bytes 0-99/1000`.
fn content_range(head: &Head) -> Option<(u64, u64)> {
    let (_, range) = header_text(head, "content-range")?.split_once(' ')?;
    let first = range.split_once('-')?.0.parse().ok()?;
    Some((first, range.split_once('/')?.1.parse().ok()?))
}

/// Fails if the answer to a request for the whole file is a part of it.
fn check_whole(head: &Head, url: &Url) -> Result<(), Error> {
    let is_all = |(_, size): (u64, u64)| {
        let all = format!(" 0-{}/{size}", size.wrapping_sub(1));
        header_text(head, "content-range").is_some_and(|range| range.ends_with(&all))
    };
    if head.status() != StatusCode::PARTIAL_CONTENT || content_range(head).is_some_and(is_all) {
        return Ok(());
    }
    let reason = "the server sent a part of the file (HTTP 206) though all of it was asked for; \
                  a cache or proxy on the way may be at fault";
    Err(errors::refused(format!("get {url}"), reason))
}

pub fn prepare(job: &mut Job, client: &Arc<Client>) -> Result<Vec<Box<dyn Channel>>, Error> {
    // With several streams, one byte shows whether the server does ranges. HEAD would not do:
    // a signed URL is good for GET alone.
    let probing = job.plan.streams > 1;
    let probe = [("range", "bytes=0-0".to_owned())];
    let headers = if probing { &probe[..] } else { &[] };
    let Exchange { url, connection, head, next } =
        client.follow(Method::GET, headers, Some(&mut job.stopwatch))?;
    if client.origin.is_secure() && !url.is_secure() {
        job.warn("redirected-to-http", format!("the server redirected to {url}, without TLS"));
    }
    if !probing {
        check_whole(&head, &url)?;
    }
    let (size, ranged_size) = match (head.status(), &next) {
        (StatusCode::PARTIAL_CONTENT, _) if probing => {
            let size = content_range(&head).map(|(_, size)| size);
            (size, size)
        }
        (StatusCode::RANGE_NOT_SATISFIABLE, _) if probing => return Err(empty_file()),
        (status, _) if !status.is_success() => return Err(refusal(Method::GET, &url, status)),
        (_, Next::Body(body)) => match body.body_mode() {
            BodyMode::LengthDelimited(size) => (Some(size), None),
            _ => (None, None),
        },
        _ => return Err(empty_file()),
    };
    let shares = job.file_shares(size, ranged_size.is_some())?;
    let links = if probing {
        drop(connection);
        job.stopwatch.asked(Instant::now());
        let links = open_connections(shares.len(), false, || client.connect(&url, None))?;
        job.stopwatch.opened(url.is_secure());
        links
    } else {
        vec![connection]
    };
    let mut next = Some(next).filter(|_| !probing);
    let stream = |(connection, share)| -> Box<dyn Channel> {
        let (client, url, program) = (client.clone(), url.clone(), server_program(&head));
        Box::new(Download {
            client,
            url,
            connection,
            share,
            ranged_size,
            next: next.take(),
            program,
        })
    };
    Ok(links.into_iter().zip(shares).map(stream).collect())
}

impl Channel for Download {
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
        let next = self.next.take().map_or_else(|| self.request(), Ok)?;
        let Next::Body(mut body) = next else { return Err(empty_file()) };
        self.connection.step = TRANSFERRING;
        let whole = match body.body_mode() {
            BodyMode::Chunked => self.receive_chunks(&mut body, stream)?,
            BodyMode::LengthDelimited(length) => {
                let share = Share { bytes: Some(self.share.left(0).min(length)), ..self.share };
                let received = stream.receive(&mut self.connection, share)?;
                (if self.ranged_size.is_some() { self.share } else { share }).left(received) == 0
            }
            // The connection's end is all that marks the end of this file.
            _ => stream.receive(&mut self.connection, self.share).map(|_| true)?,
        };
        let result =
            if whole || stream.should_stop() { Ok(()) } else { Err(self.connection.closed()) };
        // Or the server would go on sending while the other streams are still measured.
        self.connection.shutdown();
        result
    }
}

impl Download {
    fn request(&mut self) -> Result<Next, Error> {
        let Share { offset, bytes } = self.share;
        let range = |bytes| ("range", format!("bytes={offset}-{}", offset + bytes - 1));
        let headers: Vec<_> = self.ranged_size.and(bytes).map(range).into_iter().collect();
        let (head, next) =
            self.client.request(&mut self.connection, (Method::GET, &self.url), &headers)?;
        if !head.status().is_success() {
            return Err(refusal(Method::GET, &self.url, head.status()));
        }
        if self.ranged_size.is_none() {
            check_whole(&head, &self.url)?;
        } else if self.ranged_size.is_some_and(|size| content_range(&head) != Some((offset, size)))
        {
            let reason = "the server sent another part than was asked for, or the file changed";
            return Err(errors::refused(format!("get {}", self.url), reason));
        }
        Ok(next)
    }

    /// Whether the body, or the share, came whole.
    fn receive_chunks(
        &mut self,
        body: &mut Call<RecvBody>,
        stream: &mut TransferStream,
    ) -> Result<bool, Error> {
        let mut buffer = vec![0; CHUNK_BUFFER_BYTES];
        let mut done = 0;
        while self.share.left(done) > 0 && !body.is_ended_chunked() {
            if stream.should_stop() || !stream.await_data(&mut self.connection)? {
                return Ok(false);
            }
            let room = self.share.left(done).min(buffer.len() as u64) as usize;
            let read = body.read(self.connection.buffered(), &mut buffer[..room]);
            let (used, decoded) = read.map_err(invalid_response)?;
            self.connection.consume(used);
            if decoded > 0 {
                done += stream.keep(self.share.offset + done, &buffer[..decoded])? as u64;
            } else if used == 0 && self.connection.receive()? == ReadOutcome::Closed {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
