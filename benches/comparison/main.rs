//! Random paths, plans, peers and mishaps, judged by what the kernel saw. `docs/lab.md` gives the
//! method; `--help` lists the arguments.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    return lab::comparison::main(Some(env!("CARGO_BIN_EXE_goodput").into()));
    #[cfg(not(target_os = "linux"))]
    ExitCode::SUCCESS
}
