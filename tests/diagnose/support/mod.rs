//! The scenarios, how to build one, and their recordings. The benchmark shares this with the tests.

pub mod case;
pub mod recording;
pub mod rig;
