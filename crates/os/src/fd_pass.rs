//! Handing a socket to another process.
