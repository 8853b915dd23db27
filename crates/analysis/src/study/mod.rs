//! What a series of runs shows.
