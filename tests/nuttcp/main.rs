//! goodput against Debian's nuttcp, in both roles, through the native commands and the drop-in.
#![cfg(target_os = "linux")]

mod drop_in;
mod field;
mod native;
mod server;
mod support;
mod together;
