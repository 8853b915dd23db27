//! Moving TCP data without copying it: zero-copy sends, and discarding in the kernel.

pub use system::{Feed, SendSource, discard, read_waiting};

/// Whether an error means that the kernel cannot do this here, so that plain calls should be used.
pub fn is_unsupported(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::EFAULT) {
        return true;
    }
    matches!(error.kind(), Unsupported | InvalidInput | PermissionDenied)
}

#[cfg_attr(linux_kernel, path = "linux.rs")]
#[cfg_attr(not(linux_kernel), path = "portable.rs")]
mod system;
