//! `goodput ui`: a page to run and watch tests.
