//! `goodput history` and `goodput predict`, through the real binary.

mod commands;
mod export;
mod import_iperf2;
mod import_iperf3;
mod import_memory;
mod import_text;
mod predict;
mod saving;
mod support;
