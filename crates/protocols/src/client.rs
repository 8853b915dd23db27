//! Runs a test against any kind of test server.

use crate::{RunBuilder, advice, iperf2, iperf3, nuttcp, rfcomm};
use engine::Cancel;
use model::{Request, Scheme};

/// For one direction, or duplex. The error is in words for the user.
pub fn run_client(
    request: &Request,
    record: &mut RunBuilder,
    cancel: &Cancel,
) -> Result<(), String> {
    let explain = |error, request: &Request| match error {
        iperf3::Error::Connect(error) => advice::explain(&error, request, cancel),
        error => error.to_string(),
    };
    if let Some(from) = &request.plan.from {
        if cfg!(router) {
            return Err("this build for routers has no --from; ask from a full goodput".into());
        }
        let server = Request::new(from.clone(), request.plan.clone());
        return iperf3::relay::ask(&server, request, record, cancel)
            .map_err(|error| format!("--from: {}", explain(error, &server)));
    }
    match request.target.scheme {
        Scheme::Iperf3 => iperf3::run_client(request, &Default::default(), record, cancel)
            .map_err(|error| explain(error, request)),
        Scheme::Iperf2 => {
            iperf2::run_client(request, record, cancel).map_err(|error| error.to_string())
        }
        Scheme::Nuttcp => {
            nuttcp::run_client(request, record, cancel).map_err(|error| error.to_string())
        }
        Scheme::Rfcomm => rfcomm::run_client(request, record, cancel),
        other => Err(format!("{}:// is not a test server", other.name())),
    }
}
