//! Network namespaces and peers for tests and benchmarks.
//!
//! Internal to goodput: nothing here is a stable interface.
