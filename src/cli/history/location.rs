//! Where the history file lives.

use history::Error;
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
        variable("LOCALAPPDATA").or_else(|| Some(home()?.join("AppData").join("Local")))
    } else if cfg!(target_os = "macos") {
        Some(home()?.join("Library/Application Support"))
    } else {
        let chosen = variable("XDG_DATA_HOME").filter(|folder| folder.is_absolute());
        chosen.or_else(|| {
            if cfg!(target_os = "android") {
                Some(on_android(home()))
            } else {
                Some(home()?.join(".local/share"))
            }
        })
    }
}

/// An app such as Termux has a home. `adb shell` has `/` or `/data`, and may write to neither.
fn on_android(home: Option<PathBuf>) -> PathBuf {
    let own = home.filter(|home| !matches!(home.to_str(), Some("/" | "/data")));
    own.map_or("/data/local/tmp".into(), |home| home.join(".local/share"))
}

#[cfg(test)]
#[test]
fn adb_shell_keeps_its_history_where_it_may_write() {
    let folder = |home: Option<&str>| on_android(home.map(Into::into));
    assert_eq!(
        [None, Some("/"), Some("/data")].map(folder),
        ["/data/local/tmp"; 3].map(PathBuf::from)
    );
    assert_eq!(folder(Some("/data/termux")), PathBuf::from("/data/termux/.local/share"));
}
