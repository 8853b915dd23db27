//! Going into the background.

use std::io;

/// Returns in a detached child; the calling process runs `in_parent` with the child's id and
/// exits, with 0 if that succeeds. The working directory stays, so relative paths still work.
///
/// Call it after binding, so that a port in use is reported, and before starting any thread or
/// signal handler, since only the calling thread survives.
#[cfg(unix)]
pub fn detach(in_parent: impl FnOnce(u32) -> io::Result<()>) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let null = std::fs::OpenOptions::new().read(true).write(true).open("/dev/null")?;
    let (mut detached, held_by_child) = io::pipe()?;
    // SAFETY: the caller has no other thread, so the child's memory is consistent.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            // SAFETY: these calls take no pointers, and `null` is open.
            unsafe {
                libc::setsid();
                for standard in 0..=2 {
                    libc::dup2(null.as_raw_fd(), standard);
                }
            }
            Ok(())
        }
        child => {
            // Until the child has its own session, a closing terminal would take it along.
            drop(held_by_child);
            let result =
                io::copy(&mut detached, &mut io::sink()).and_then(|_| in_parent(child as u32));
            if result.is_ok() {
                std::process::exit(0);
            }
            // SAFETY: `child` is the process just made.
            unsafe { libc::kill(child, libc::SIGKILL) };
            result
        }
    }
}

#[cfg(not(unix))]
pub fn detach(_: impl FnOnce(u32) -> io::Result<()>) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "this system has no daemons; run it as a service",
    ))
}

/// Whether a process with this id exists, to tell a stale pid file from a live one.
#[cfg(unix)]
pub fn is_running(process: u32) -> bool {
    let Ok(process @ 1..) = i32::try_from(process) else { return false };
    // SAFETY: signal 0 only checks.
    let found = unsafe { libc::kill(process, 0) } == 0;
    found || io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied
}

#[cfg(not(unix))]
pub fn is_running(_: u32) -> bool {
    false
}
