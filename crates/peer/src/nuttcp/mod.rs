//! nuttcp sessions.

use crate::{
    Record,
    server::{Connection, Context},
};
use engine::Cancel;
use model::Request;
use std::sync::Arc;

/// What only this protocol has to say about a test.
#[derive(Debug)]
pub enum Detail {}

/// Runs a test with one direction, or duplex.
pub fn run_client(_: &Request, _: &mut Record, _: &Cancel) -> Result<(), &'static str> {
    Err("nuttcp is not built yet")
}

pub(crate) fn serve_tcp(_: &Arc<Context>, _: Connection) {}
