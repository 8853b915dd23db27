//! HTTP and HTTPS: GET to download, PUT to upload.

mod client;
mod download;
mod upload;
mod url;

use crate::{
    Error,
    job::{Channel, Job},
};
use model::Direction;
use std::sync::{Arc, OnceLock};

pub fn prepare(job: &mut Job) -> Result<Vec<Box<dyn Channel>>, Error> {
    let client = Arc::new(client::Client {
        dialer: job.dialer(),
        origin: url::Url::of(&job.request.target)?,
        credentials: crate::credentials::of(job.request)?,
        tls_config: OnceLock::new(),
    });
    job.stopwatch.skip();
    match job.direction {
        Direction::Down => download::prepare(job, &client),
        Direction::Up => upload::prepare(job, &client),
    }
}
