//! What `goodput serve` offers over HTTP and mDNS.

mod browser;
mod discovery;
mod monitoring;
mod routes;

use lab::Host;

/// The status and the body, by curl.
pub fn get(host: &Host, url: &str, options: &[&str]) -> (u16, String) {
    let output =
        lab::run(host.command("curl -s --noproxy * -w %{http_code}").args(options).arg(url))
            .success()
            .stdout;
    let (body, status) = output.split_at(output.len() - 3);
    (status.parse().unwrap(), body.into())
}
