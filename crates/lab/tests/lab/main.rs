//! The lab proves itself with real programs before other tests trust it.
#![cfg(target_os = "linux")]

mod faults;
mod links;
mod processes;
mod topology;
mod trials;
mod untidy_paths;
