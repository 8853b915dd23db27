//! `goodput ui`, through its API and in a browser.
#![cfg(all(target_os = "linux", feature = "web"))]

mod api;
mod commands;
mod form;
mod history;
mod page;
mod support;
