//! `goodput report`: stored studies and runs as HTML, SVG, Markdown or CSV.

mod command;
mod csv;
mod diagnosis;
mod html;
mod markdown;
#[cfg(feature = "web")]
mod pages;
mod plot;
mod section;
mod selection;

pub use command::ReportArgs;
#[cfg(feature = "web")]
pub use pages::{page_of, trend_of};
