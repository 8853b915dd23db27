//! The one way to start a server.

use crate::measure::measure_with;
use protocols::{
    NativeClient,
    server::{Config, ListenError, Server},
};

/// Opens the server's listeners; `Server::run` then serves them. The tests that it runs for others
/// go through the same step as any other.
pub fn start_server(config: Config) -> Result<Server, ListenError> {
    Server::bind(config, |request, cancel, watcher| {
        measure_with(request, &NativeClient, cancel, watcher).run
    })
}
