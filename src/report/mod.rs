//! Reports of stored runs.
