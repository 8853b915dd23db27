//! What a path's past says about a new run, and about a transfer yet to be made.

mod standing;

pub use standing::Standing;
