//! The nuttcp protocol.
