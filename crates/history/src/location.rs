//! Where the history file lives.

use crate::Error;
use std::{env, path::PathBuf};

/// The file that `GOODPUT_HISTORY` names, or else the one in the user's data folder.
pub fn location() -> Result<PathBuf, Error> {
    let default = || Some(data_folder()?.join("goodput").join("history.db"));
    variable("GOODPUT_HISTORY").or_else(default).ok_or(Error::NoLocation)
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn data_folder() -> Option<PathBuf> {
    let home = || env::home_dir().filter(|home| home.is_absolute());
    if cfg!(windows) {
        variable("LOCALAPPDATA")
    } else if cfg!(target_os = "macos") {
        Some(home()?.join("Library/Application Support"))
    } else {
        let chosen = variable("XDG_DATA_HOME").filter(|folder| folder.is_absolute());
        chosen.or_else(|| Some(home()?.join(".local/share")))
    }
}
