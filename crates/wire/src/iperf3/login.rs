//! The text inside iperf3's encrypted login token.

use model::Secret;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
    pub unix_seconds: i64,
}

impl Login {
    pub fn encode(&self) -> String {
        format!(
            "user: {}\npwd:  {}\nts:   {}",
            self.user,
            self.password.expose(),
            self.unix_seconds
        )
    }

    pub fn parse(plain: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(plain).ok()?.trim_end_matches('\0');
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["user:", user, "pwd:", password, "ts:", seconds] => Some(Self {
                user: user.into(),
                password: Secret::new(password),
                unix_seconds: seconds.parse().ok()?,
            }),
            _ => None,
        }
    }
}

#[cfg(test)]
#[test]
fn a_login_has_iperf3s_exact_spacing() {
    let login = Login { user: "ops".into(), password: Secret::new("pw"), unix_seconds: 7 };
    assert_eq!(login.encode(), "user: ops\npwd:  pw\nts:   7");
    assert_eq!(Login::parse(login.encode().as_bytes()), Some(login));
}
