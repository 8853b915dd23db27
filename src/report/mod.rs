//! `goodput report`: stored studies and runs as HTML, SVG, Markdown or CSV.

mod command;
mod csv;
mod diagnosis;
mod html;
mod markdown;
mod plot;
mod section;
mod selection;

pub use command::ReportArgs;
