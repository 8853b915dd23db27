//! This process and the host that it runs on.

use std::{fs::File, io, path::Path};

/// Calls `handler` on its own thread for each Ctrl-C, SIGTERM or SIGHUP; on Windows, for each
/// event of the console.
pub fn on_interrupt(handler: impl FnMut() + Send + 'static) -> io::Result<()> {
    let install = || ctrlc::set_handler(handler).map_err(io::Error::other);
    #[cfg(unix)]
    // SAFETY: the calls take no pointers, and only ever choose to ignore the signal.
    unsafe {
        // Under `nohup` a hang-up is ignored, and must stay so.
        let ignored = libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN;
        install()?;
        if ignored {
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
        }
        Ok(())
    }
    #[cfg(not(unix))]
    install()
}

/// Opens a file to read. `/dev/stdin` names the standard input on every system.
pub fn open_input(path: &Path) -> io::Result<File> {
    #[cfg(windows)]
    if path == Path::new("/dev/stdin") {
        use std::os::windows::io::AsHandle;
        return io::stdin().as_handle().try_clone_to_owned().map(File::from);
    }
    File::open(path)
}

/// False where permissions or a read-only mount forbid it. On Windows only trying tells.
pub fn may_write(path: &Path) -> bool {
    #[cfg(unix)]
    return std::ffi::CString::new(path.as_os_str().as_encoded_bytes())
        // SAFETY: the path is a C string that outlives the call.
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::W_OK) } == 0);
    #[cfg(not(unix))]
    path.exists()
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

pub use system::{descriptor_limit, raise_descriptor_limit, system_info};

#[cfg(unix)]
mod system {
    use std::{ffi::CStr, mem};

    /// Lifts the soft limit to the hard one: the usual 1024 is only a few tests of 128 streams.
    pub fn raise_descriptor_limit() {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls get a valid rlimit. A refusal leaves the limit as it was.
        unsafe {
            if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
                // macOS calls its hard limit infinite, and then refuses more than OPEN_MAX.
                let most = if cfg!(target_os = "macos") { 10_240 } else { limit.rlim_max };
                limit.rlim_cur = limit.rlim_max.min(most).max(limit.rlim_cur);
                libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
            }
        }
    }

    /// How many descriptors this process may have open.
    pub fn descriptor_limit() -> Option<usize> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call gets a valid rlimit.
        let known = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } == 0;
        limit.rlim_cur.try_into().ok().filter(|_| known)
    }

    /// What `uname -snrvm` prints.
    pub fn system_info() -> String {
        // SAFETY: all zeroes is a valid utsname, and its fields stay NUL-terminated.
        unsafe {
            let mut names: libc::utsname = mem::zeroed();
            libc::uname(&mut names);
            [&names.sysname, &names.nodename, &names.release, &names.version, &names.machine]
                .map(|field| CStr::from_ptr(field.as_ptr()).to_string_lossy())
                .join(" ")
        }
    }
}

#[cfg(not(unix))]
mod system {
    use std::env::consts::{ARCH, OS};

    pub fn raise_descriptor_limit() {}

    pub fn descriptor_limit() -> Option<usize> {
        None
    }

    pub fn system_info() -> String {
        format!("{OS} {} {ARCH}", super::host_name())
    }
}
