//! `goodput ui`.

use super::{
    Exit, Failure, Outcome, capacity::CapacityArgs, compare::CompareArgs, diagnose::DiagnoseArgs,
    history::request_of, interrupt, mesh::MeshArgs, storage::HISTORY, sweep::SweepArgs,
    test::TestArgs, watch::WatchArgs,
};
use crate::{
    output,
    web::dashboard::{self, Access, Checked, CommandLine, Parsed, ServerJob},
};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use os::listen::ListenOn;
use protocols::server::Config;
use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    thread,
};

#[derive(clap::Args)]
pub struct UiArgs {
    /// Port for the page; 0 takes any free one
    #[arg(long, short, value_name = "N", default_value_t = 5280)]
    port: u16,
    /// Listen on this address; any but loopback needs the token in the printed link
    #[arg(long, value_name = "ADDR", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// Open the page in this host's browser
    // Not with a token, which other users could read from the opener's command line.
    #[arg(long, conflicts_with = "bind")]
    open: bool,
}

impl UiArgs {
    pub fn run(self) -> Outcome {
        let asked = SocketAddr::new(self.bind, self.port);
        let on = ListenOn { address: Some(asked), ..ListenOn::default() };
        let listener = on.tcp(self.port, false).map_err(|error| {
            let cause = os::describe(&error);
            Failure::failed(format!("cannot listen on {asked}: {cause}; change --port or --bind"))
        })?;
        let access = Access::at(self.bind).map_err(Failure::failed)?;
        let cancel = interrupt();
        let address = reachable(os::local_address(&listener).unwrap_or(asked));
        output::say(format_args!("Open http://{address}/{} (Ctrl-C ends it)", access.query()));
        if self.open {
            thread::spawn(move || {
                if let Err(error) = os::browser::open(&format!("http://{address}/")) {
                    let cause = os::describe(&error);
                    output::warn(format_args!("cannot open a browser: {cause}; use the link"));
                }
            });
        }
        dashboard::serve(&listener, access, COMMAND_LINE, HISTORY, &cancel);
        Ok(Exit::Measured)
    }
}

/// An address to type, where the listener is on all of them.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let suits = |ip: &IpAddr| ip.is_ipv4() || address.is_ipv6();
        let ip = os::link::reachable_addresses().into_iter().find(suits);
        address.set_ip(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()));
    }
    address
}

const COMMAND_LINE: CommandLine =
    CommandLine { command, read, rerun: |id| Ok(request_of(&HISTORY.open()?, id)?) };

// The commands that the page offers.
#[derive(Parser)]
enum Line {
    Test(Box<TestArgs>),
    Diagnose(Box<DiagnoseArgs>),
    Sweep(Box<SweepArgs>),
    Compare(Box<CompareArgs>),
    Capacity(Box<CapacityArgs>),
    Watch(Box<WatchArgs>),
    Mesh(Box<MeshArgs>),
    Serve(ServeFlags),
}

/// Each is described as `goodput --help` describes it.
fn command() -> clap::Command {
    let whole = super::Cli::command();
    Line::command().mut_subcommands(|command| {
        let about = whole.find_subcommand(command.get_name()).and_then(clap::Command::get_about);
        command.about(about.cloned().unwrap_or_default())
    })
}

fn read(matches: &ArgMatches) -> Checked<Parsed> {
    Ok(
        match Line::from_arg_matches(matches).map_err(|error| dashboard::first_paragraph(&error))? {
            Line::Test(args) => match args.design()? {
                Some(design) => Parsed::Study(design),
                None => Parsed::Test(args.request()?.into()),
            },
            Line::Diagnose(args) => Parsed::Diagnose(args.spec()?.into()),
            Line::Sweep(args) => Parsed::Study(args.design()?),
            Line::Compare(args) => Parsed::Study(args.design()?),
            Line::Capacity(args) => {
                args.asked().map(|(request, options)| Parsed::Capacity(request.into(), options))?
            }
            Line::Watch(args) => {
                args.asked().map(|(requests, options)| Parsed::Watch(requests, options))?
            }
            Line::Mesh(args) => Parsed::Mesh(args.mesh()?.into()),
            Line::Serve(flags) => Parsed::Serve(flags.into_job()),
        },
    )
}

/// The few flags of `goodput serve` that the page offers.
#[derive(clap::Args)]
struct ServeFlags {
    /// Listen on this address only [default: all]
    #[arg(long, value_name = "ADDR")]
    bind: Option<std::net::IpAddr>,
    #[command(flatten)]
    ports: super::serve::ports::PortArgs,
    /// Run one test at a time; the others wait in order
    #[arg(long)]
    queue: bool,
    /// Keep each test in the history
    #[arg(long)]
    save: bool,
}

impl ServeFlags {
    fn into_job(self) -> ServerJob {
        let on = ListenOn { address: self.bind.map(|ip| (ip, 0).into()), ..ListenOn::default() };
        let config = Config { on, ports: self.ports.0, queue: self.queue, ..Config::default() };
        ServerJob { config: Box::new(config), save: self.save }
    }
}
