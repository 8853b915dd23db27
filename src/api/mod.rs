//! The library's interface. Its types are its own, so that those behind it stay free to change.

mod diagnosis;
mod error;
mod event;
mod result;
mod server;
mod test;

pub use diagnosis::{Diagnosis, Finding, Verdict};
pub use error::{ErrorCode, InvalidTest};
pub use event::{Event, Interval};
pub use result::{Direction, Flow, TestResult, Transactions, Warning};
pub use server::Server;
pub use test::{Cancel, Test};

/// Gives a request what the command line would take from the environment. It never prompts.
fn add_credentials(request: &mut model::Request) {
    let secret = |name| std::env::var(name).ok().map(model::Secret::new);
    let plan = &mut request.plan;
    plan.password = plan.username.as_ref().and(secret("GOODPUT_PASSWORD"));
    plan.token = plan.from.as_ref().and(secret("GOODPUT_TOKEN"));
    #[cfg(feature = "agentless")]
    {
        let variable = |name: &str| std::env::var_os(name);
        let sources = transfer::PasswordSources::new(variable, std::env::home_dir());
        request.credentials = sources.look_up(&request.target);
    }
}

/// Lets `ssh` take a socket that has the test's options, through the calling program's executable.
fn offer_socket_passing() {
    #[cfg(feature = "agentless")]
    if let (true, Ok(executable)) = (os::fd_pass::can_relay_before_main(), std::env::current_exe())
    {
        transfer::allow_socket_passing(executable, &std::env::var("SHELL").unwrap_or_default());
    }
}
