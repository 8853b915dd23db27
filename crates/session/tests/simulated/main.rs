//! Whole tests in simulated time: the real driver and endings at both ends, on a modelled path.

mod cases;
mod path;
mod properties;
mod protocols;
mod simulation;
