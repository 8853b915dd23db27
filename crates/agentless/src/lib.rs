//! SFTP, FTP and HTTP transfers, and the route trace.
//!
//! Internal to goodput: nothing here is a stable interface.
