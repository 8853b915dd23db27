//! `goodput discover`.

use super::{Exit, Failure, Outcome};
use crate::{output, web::discovery::find};
use model::units;
use std::time::Duration;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  goodput serve --announce     On the far host\n  goodput discover             Here"
)]
pub struct DiscoverArgs {
    /// How long to listen
    #[arg(long, short, value_name = "TIME", default_value = "2s", value_parser = units::parse_time)]
    time: Duration,
    /// Print a JSON list
    #[arg(long, short = 'J')]
    json: bool,
}

impl DiscoverArgs {
    pub fn run(self) -> Outcome {
        let found = find(self.time).map_err(Failure::failed)?;
        if self.json {
            output::print_json(&found);
        } else if found.is_empty() {
            output::note(
                "No server answered. Start one on this network with 'goodput serve --announce'.",
            );
        }
        for server in found.iter().filter(|_| !self.json) {
            let web =
                server.web.as_ref().map(|page| format!("  or open {page}")).unwrap_or_default();
            output::say(format_args!("{:<24} goodput test {}{web}", server.name, server.target));
        }
        Ok(Exit::Measured)
    }
}
