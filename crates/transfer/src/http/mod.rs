//! HTTP and HTTPS: GET to download, PUT to upload.

mod client;
mod download;
mod upload;
mod url;

use crate::{
    Error,
    credentials::Credentials,
    job::{Job, Stream},
};
use model::Direction;
use std::sync::{Arc, OnceLock};

pub fn prepare(job: &mut Job) -> Result<Vec<Box<dyn Stream>>, Error> {
    let client = Arc::new(client::Client {
        dialer: job.dialer(),
        origin: url::Url::of(&job.request.target)?,
        credentials: Credentials::find(job.request)?,
        trust: OnceLock::new(),
    });
    job.watch.skip();
    match job.direction {
        Direction::Down => download::prepare(job, &client),
        Direction::Up => upload::prepare(job, &client),
    }
}
