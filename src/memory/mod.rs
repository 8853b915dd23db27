//! The commands over stored runs: history and predict.
