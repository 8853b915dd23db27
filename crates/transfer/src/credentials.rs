//! The user name and password for FTP and HTTP. A transfer uses only what its request holds.

use crate::{Error, errors, netrc};
use model::{Capability, Credentials, Request, Scheme, Secret, Target};
use std::{ffi::OsString, fs, path::PathBuf};

/// Where the person at this host keeps passwords.
pub struct PasswordSources {
    password: Option<Secret>,
    netrc_paths: Vec<PathBuf>,
}

impl PasswordSources {
    /// `variable` reads the caller's environment.
    pub fn new(variable: impl Fn(&str) -> Option<OsString>, home: Option<PathBuf>) -> Self {
        let password = variable("GOODPUT_PASSWORD").and_then(|text| text.into_string().ok());
        let netrc_paths = match variable("NETRC") {
            Some(path) => vec![path.into()],
            None => {
                home.iter().flat_map(|home| [home.join(".netrc"), home.join("_netrc")]).collect()
            }
        };
        Self { password: password.map(Secret::new), netrc_paths }
    }

    /// Looks in `GOODPUT_PASSWORD` and then `.netrc` for the login that an FTP or HTTP URL lacks.
    pub fn look_up(&self, target: &Target) -> Option<Credentials> {
        if !lacks_password(target) {
            return None;
        }
        if let (Some(user), Some(password)) = (target.user.clone(), self.password.clone()) {
            return Some(Credentials { user, password });
        }
        let bytes = self.netrc_paths.iter().find_map(|path| fs::read(path).ok())?;
        // A `default` entry is meant for FTP; any web server would be handed it unasked.
        let use_default = is_ftp(target);
        netrc::find(&model::text::decode(&bytes), &target.host, target.user.as_deref(), use_default)
    }
}

fn is_ftp(target: &Target) -> bool {
    matches!(target.scheme, Scheme::Ftp | Scheme::Ftps)
}

fn lacks_password(target: &Target) -> bool {
    let takes_one = !target.scheme.is_peer() && !target.scheme.can(Capability::Ssh);
    takes_one && (target.user.is_none() || target.password.is_none())
}

/// The user that an FTP or HTTP URL names, if the login cannot do without a password for it.
pub fn user_without_password(target: &Target) -> Option<&str> {
    let user = target.user.as_deref().filter(|_| lacks_password(target))?;
    (!is_ftp(target) || user != "anonymous").then_some(user)
}

/// `None` means anonymous.
pub fn of(request: &Request) -> Result<Option<Credentials>, Error> {
    let target = &request.target;
    let in_url = target.user.clone().zip(target.password.clone());
    let in_url = in_url.map(|(user, password)| Credentials { user, password });
    let Some(login) = in_url.or_else(|| request.credentials.clone()) else {
        return user_without_password(target).map_or(Ok(None), |user| {
            Err(errors::login(format!(
                "no password for {user}@{}; set GOODPUT_PASSWORD or add the account to ~/.netrc",
                target.host
            )))
        });
    };
    if [&login.user, login.password.expose()].iter().any(|text| text.contains(['\r', '\n', '\0'])) {
        return Err(errors::login("the user name or password holds a line break"));
    }
    Ok(Some(login))
}
