//! Where the history file lives.

use history::Error;
use std::{
    env,
    path::{Path, PathBuf},
};

/// The file that `GOODPUT_HISTORY` names, or else the one in the user's data folder. Android's
/// shell and some appliances have none, and there it lies beside the program.
pub fn location() -> Result<PathBuf, Error> {
    let default = || {
        let usual = data_folder().map(|folder| folder.join("goodput").join("history.db"));
        let beside = || Some(env::current_exe().ok()?.with_file_name("goodput-history.db"));
        usual
            .clone()
            .filter(|file| can_keep(file))
            .or_else(|| beside().filter(|file| can_keep(file)))
            .or(usual)
    };
    variable("GOODPUT_HISTORY").or_else(default).ok_or(Error::NoLocation)
}

fn can_keep(file: &Path) -> bool {
    let nearest = file.ancestors().find(|path| path.exists());
    nearest.is_some_and(|nearest| nearest == file || os::process::may_write(nearest))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn data_folder() -> Option<PathBuf> {
    let home = || env::home_dir().filter(|home| home.is_absolute());
    if cfg!(windows) {
        variable("LOCALAPPDATA").or_else(|| Some(home()?.join("AppData").join("Local")))
    } else if cfg!(target_os = "macos") {
        Some(home()?.join("Library/Application Support"))
    } else {
        let chosen = variable("XDG_DATA_HOME").filter(|folder| folder.is_absolute());
        chosen.or_else(|| Some(home()?.join(".local/share")))
    }
}
