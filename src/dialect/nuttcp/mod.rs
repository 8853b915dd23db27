//! The nuttcp command line.
