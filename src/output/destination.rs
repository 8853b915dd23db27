//! Where text goes: standard output, standard error or a log file, shared by concurrent tests.

use super::log_queue;
use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError},
};

static STDOUT: LazyLock<Output> = LazyLock::new(|| Output::new(io::stdout()));
static STDERR: LazyLock<Output> = LazyLock::new(|| Output::new(io::stderr()));

/// Clones write to the same place.
#[derive(Clone)]
pub struct Output(Arc<Sink>);

struct Sink {
    writer: Mutex<Box<dyn Write + Send>>,
    failure: OnceLock<io::Error>,
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

/// Writes to whichever file has the name now, so that a log can be rotated.
struct LogFile {
    path: PathBuf,
    /// Used while the name cannot be opened.
    file: File,
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Ok(file) = append_to(&self.path) {
            self.file = file;
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Output {
    /// The end of the file at `path`, or else standard output.
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let Some(path) = path else { return Ok(Self::stdout()) };
        let file = append_to(path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
        })?;
        // A pipe's reader would take each reopening for the end.
        if !file.metadata()?.is_file() {
            return Ok(Self::new(file));
        }
        Ok(Self::new(LogFile { path: std::path::absolute(path)?, file }))
    }

    pub fn stdout() -> Self {
        STDOUT.clone()
    }

    pub fn stderr() -> Self {
        STDERR.clone()
    }

    pub(super) fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Sink { writer: Mutex::new(Box::new(writer)), failure: OnceLock::new() }))
    }

    /// Writes and flushes `text`, newlines included, with no other thread's text inside it.
    pub fn write(&self, text: &str) {
        if !text.is_empty() && !log_queue::enqueue(self, text) {
            self.write_now(text);
        }
    }

    pub(super) fn write_now(&self, text: &str) {
        let mut writer = self.0.writer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = writer.write_all(text.as_bytes()).and_then(|()| writer.flush()) {
            self.0.failure.get_or_init(|| error);
        }
    }

    /// Whether the reader has gone, as `head` does.
    pub fn is_closed(&self) -> bool {
        self.0.failure.get().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Why text was lost, as to a full disk. A reader that has seen enough is no failure.
    pub fn failure(&self) -> Option<&io::Error> {
        self.0.failure.get().filter(|_| !self.is_closed())
    }
}
