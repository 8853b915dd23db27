//! Making a case's mishap happen.

use super::case::{Case, Mishap, MishapKind};
use crate::{Process, Signal, program};
use std::{
    io::{self, PipeReader, Read, Write},
    path::Path,
    process::Command,
    thread::{self, JoinHandle},
};

/// The size of the full disk.
pub(super) const DISK_BYTES: u64 = 4096;
/// What a pipe holds: pipe(7).
const PIPE_BYTES: usize = 65_536;

/// The signals to send, last first, with their seconds after the first data.
pub(super) fn signals(case: &Case) -> Vec<(f64, Signal)> {
    let seconds = case.plan.seconds.map_or(0.0, f64::from);
    match case.mishap.map(|Mishap { kind, .. }| kind) {
        Some(MishapKind::Interrupt) => vec![(0.6 * seconds, Signal::Interrupt)],
        Some(MishapKind::Kill) => vec![(0.6 * seconds, Signal::Kill)],
        Some(MishapKind::Suspend) => vec![(0.6 * seconds, Signal::Stop)],
        Some(MishapKind::Pause) => {
            vec![(0.6 * seconds, Signal::Continue), (0.3 * seconds, Signal::Stop)]
        }
        _ => Vec::new(),
    }
}

/// Words that run the command after them with a tiny disk, which only it sees, at `folder`.
pub(super) fn with_full_disk(folder: &Path) -> Vec<String> {
    let script = format!("mount -t tmpfs -o size={DISK_BYTES} none \"$0\" && exec \"$@\"");
    let [unshare, folder] = [&program("unshare"), folder].map(|path| path.display().to_string());
    vec![unshare, "-rm".into(), "sh".into(), "-c".into(), script, folder]
}

/// A child's standard output, which is full of empty lines until it is released.
pub(super) struct BlockedOutput(PipeReader);

impl BlockedOutput {
    pub fn spawn(mut command: Command) -> (Process, Self) {
        let (reader, mut writer) = io::pipe().expect("making a pipe");
        writer.write_all(&[b'\n'; PIPE_BYTES]).expect("filling a pipe");
        (Process::spawn_with_stdout(&mut command, writer), Self(reader))
    }

    /// The thread gives all of the output once the child has ended.
    pub fn release(mut self) -> JoinHandle<String> {
        thread::spawn(move || {
            let mut text = String::new();
            self.0.read_to_string(&mut text).expect("reading a child's output");
            text
        })
    }
}
