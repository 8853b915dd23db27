//! iperf3's login: a user name, password and time, encrypted to the server's RSA key.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use model::Secret;
use rsa::{
    Generate, PrivateKey, PublicKey,
    pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey},
    pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding},
    sha2::{Digest, Sha256},
};
use sha1::Sha1;
use std::{
    collections::VecDeque,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};
use subtle::ConstantTimeEq;
use wire::iperf3::login::Login;

#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("cannot read {}: {reason}", path.display())]
    Read { path: PathBuf, reason: String },
    #[error("{} is not an unencrypted RSA {kind} key in PEM form; 'goodput auth keygen' makes a pair", path.display())]
    Key { path: PathBuf, kind: &'static str },
    #[error("{}, line {line}: expected NAME,SHA256; 'goodput auth add-user' writes such lines", path.display())]
    UsersLine { path: PathBuf, line: usize },
    #[error("{} names no user; add one with 'goodput auth add-user'", .0.display())]
    NoUsers(PathBuf),
    #[error(
        "iperf3's login allows no empty or spaced user name or password, and no ',' or leading '#' in a name"
    )]
    InvalidLoginText,
    #[error("the user name and password are too long for the server's key")]
    TooLong,
    #[error("cannot make a key: {0}")]
    Generate(String),
}

impl From<AuthError> for session::Error {
    fn from(error: AuthError) -> Self {
        Self::new(session::ErrorCode::Local, error)
    }
}

/// A small text file, as any editor or PowerShell saves it.
pub fn read_text(path: &Path) -> Result<String, AuthError> {
    const MAX_BYTES: u64 = 16 << 20;
    let failed = |reason| AuthError::Read { path: path.into(), reason };
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| failed(os::describe(&error)))? as u64 > MAX_BYTES {
        return Err(failed("it is larger than 16 MiB".into()));
    }
    Ok(model::text::decode(&bytes))
}

/// PEM decoders are strict about blank lines, trailing spaces and text around the block.
fn read_pem(path: &Path) -> Result<String, AuthError> {
    let text = read_text(path)?;
    let mut pem = String::new();
    for line in text
        .lines()
        .map(str::trim)
        .skip_while(|line| !line.starts_with("-----BEGIN"))
        .filter(|line| !line.is_empty())
    {
        pem.extend([line, "\n"]);
        if line.starts_with("-----END") {
            break;
        }
    }
    Ok(pem)
}

fn check_login_text(user: &str, password: &Secret) -> Result<(), AuthError> {
    let is_word = |text: &str| {
        !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control())
    };
    let fine = is_word(user)
        && is_word(password.expose())
        && !user.contains(',')
        && !user.starts_with('#');
    fine.then_some(()).ok_or(AuthError::InvalidLoginText)
}

fn password_hash(user: &str, password: &Secret) -> String {
    let digest = Sha256::digest(format!("{{{user}}}{}", password.expose()));
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A line of the users file.
pub fn user_line(user: &str, password: &Secret) -> Result<String, AuthError> {
    check_login_text(user, password)?;
    Ok(format!("{user},{}", password_hash(user, password)))
}

/// A new 2048-bit pair as PEM: the private key, then the public one.
pub fn generate_keys() -> Result<(Secret, String), AuthError> {
    let failed = |error: &dyn std::fmt::Display| AuthError::Generate(error.to_string());
    let key = PrivateKey::try_generate().map_err(|error| failed(&error))?;
    let private = key.to_pkcs8_pem(LineEnding::LF).map_err(|error| failed(&error))?;
    let public =
        key.to_public_key().to_public_key_pem(LineEnding::LF).map_err(|error| failed(&error))?;
    Ok((Secret::new(private.as_str()), public))
}

/// The client's token. `pkcs1` picks the padding of iperf3 up to 3.16 over OAEP.
pub(crate) fn token(
    key_path: &Path,
    user: &str,
    password: &Secret,
    pkcs1: bool,
) -> Result<Secret, AuthError> {
    check_login_text(user, password)?;
    let pem = read_pem(key_path)?;
    let key =
        PublicKey::from_public_key_pem(&pem).ok().or_else(|| PublicKey::from_pkcs1_pem(&pem).ok());
    let key = key.ok_or_else(|| AuthError::Key { path: key_path.into(), kind: "public" })?;
    let login = Login {
        user: user.into(),
        password: password.clone(),
        unix_seconds: jiff::Timestamp::now().as_second(),
    };
    let plain = login.encode().into_bytes();
    let sealed =
        if pkcs1 { key.pkcs1v15_encrypt(&plain) } else { key.oaep_encrypt::<Sha1>(&plain) };
    Ok(Secret::new(BASE64.encode(sealed.map_err(|_| AuthError::TooLong)?)))
}

/// The server's side of the login.
#[derive(Debug)]
pub struct Authority {
    key: PrivateKey,
    users_path: PathBuf,
    skew: Duration,
}

impl Authority {
    pub const DEFAULT_SKEW: Duration = Duration::from_secs(10);

    pub fn load(key_path: &Path, users_path: &Path, skew: Duration) -> Result<Self, AuthError> {
        let pem = read_pem(key_path)?;
        let key =
            PrivateKey::from_pkcs8_pem(&pem).ok().or_else(|| PrivateKey::from_pkcs1_pem(&pem).ok());
        let key = key.ok_or_else(|| AuthError::Key { path: key_path.into(), kind: "private" })?;
        if read_users(users_path)?.is_empty() {
            return Err(AuthError::NoUsers(users_path.into()));
        }
        Ok(Self { key, users_path: users_path.into(), skew })
    }

    /// The user that a token proves. The padding is not negotiated, so both are always tried.
    /// Bad PKCS#1 padding decrypts to noise rather than failing, and every failure is the same
    /// `None`, so that an answer tells nothing about the plaintext.
    pub(crate) fn verify(&self, token: &Secret) -> Option<String> {
        let sealed = BASE64.decode(token.expose().split_whitespace().collect::<String>()).ok()?;
        let opened = [self.key.oaep_decrypt::<Sha1>(&sealed), self.key.pkcs1v15_decrypt(&sealed)];
        // Read each time, so that users can be added and removed without a restart.
        let users = read_users(&self.users_path).ok()?;
        let login = opened.iter().flatten().find_map(|plain| Login::parse(plain))?;
        let known = is_listed(&users, &login.user, &login.password);
        let fresh =
            login.unix_seconds.abs_diff(jiff::Timestamp::now().as_second()) <= self.skew.as_secs();
        (known && fresh).then_some(login.user)
    }

    /// Checks the credentials of HTTP's Basic scheme.
    pub fn verify_basic(&self, credentials: &str) -> bool {
        let check = || {
            let text = String::from_utf8(BASE64.decode(credentials).ok()?).ok()?;
            let (user, password) = text.split_once(':')?;
            Some(is_listed(&read_users(&self.users_path).ok()?, user, &Secret::new(password)))
        };
        check() == Some(true)
    }
}

fn is_listed(users: &[(String, String)], name: &str, password: &Secret) -> bool {
    let hash = password_hash(name, password);
    users.iter().any(|(user, stored)| (user == name) & same_secret(stored, &hash))
}

/// Random words that stand for a login for an hour.
#[derive(Debug, Default)]
pub struct SessionTokens(Mutex<VecDeque<(String, Instant)>>);

impl SessionTokens {
    const MAX_TOKENS: usize = 1024;
    const TTL: Duration = Duration::from_secs(3600);

    pub fn issue(&self) -> Option<String> {
        let token = random_token().ok()?;
        let mut tokens = self.0.lock().ok()?;
        tokens.truncate(Self::MAX_TOKENS - 1);
        tokens.push_front((token.clone(), Instant::now()));
        Some(token)
    }

    pub fn is_valid(&self, offered: &str) -> bool {
        let fits = |(token, issued): &(String, Instant)| {
            same_secret(token, offered) && issued.elapsed() < Self::TTL
        };
        self.0.lock().is_ok_and(|tokens| tokens.iter().any(fits))
    }
}

/// 128 secret bits, in hexadecimal.
pub fn random_token() -> std::io::Result<String> {
    Ok(format!("{:032x}", u128::from_ne_bytes(crate::random()?)))
}

/// Compares in a time that does not depend on where two secrets differ.
pub fn same_secret(one: &str, other: &str) -> bool {
    one.as_bytes().ct_eq(other.as_bytes()).into()
}

/// Names and password hashes.
pub fn read_users(path: &Path) -> Result<Vec<(String, String)>, AuthError> {
    let text = read_text(path)?;
    let lines = text
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let user = |(line, number): (&str, usize)| {
        let mut fields = line.split(',').map(|field| field.trim().trim_matches('"'));
        match (fields.next(), fields.next()) {
            (Some(user), Some(hash))
                if hash.len() == 64 && hash.bytes().all(|b| b.is_ascii_hexdigit()) =>
            {
                Ok((user.to_owned(), hash.to_ascii_lowercase()))
            }
            _ => Err(AuthError::UsersLine { path: path.into(), line: number }),
        }
    };
    lines.map(user).collect()
}
