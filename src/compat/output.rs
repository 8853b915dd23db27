//! Where a drop-in's results go: standard output or a log file, shared by concurrent tests.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    process::ExitCode,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// Clones write to the same place.
#[derive(Clone)]
pub struct Output(Arc<Mutex<Sink>>);

struct Sink {
    writer: Box<dyn Write + Send>,
    failure: Option<io::Error>,
}

impl Output {
    /// The end of the file at `path`, or else standard output.
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let Some(path) = path else { return Ok(Self::stdout()) };
        let file = File::options().append(true).create(true).open(path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
        })?;
        Ok(Self::new(file))
    }

    pub fn stdout() -> Self {
        Self::new(io::stdout())
    }

    fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Sink { writer: Box::new(writer), failure: None })))
    }

    fn sink(&self) -> MutexGuard<'_, Sink> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes and flushes `text`, newlines included, with no other thread's text inside it.
    pub fn write(&self, text: &str) {
        let mut sink = self.sink();
        if let Err(error) = sink.writer.write_all(text.as_bytes()).and(sink.writer.flush()) {
            sink.failure.get_or_insert(error);
        }
    }

    /// Whether the reader has gone, as `head` does.
    pub fn is_closed(&self) -> bool {
        self.sink().failure.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// `code`, unless results were lost to a full disk or the like, which is then reported.
    pub fn finish(&self, code: ExitCode) -> ExitCode {
        match &self.sink().failure {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                print_stderr(&format!("goodput: cannot write the results: {error}"));
                ExitCode::FAILURE
            }
            _ => code,
        }
    }
}

/// Writes one line to standard error.
pub fn print_stderr(line: &str) {
    // With standard error gone there is nobody left to tell.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
