//! A server fit to face the internet.

mod limits;
mod login;
mod queue;
