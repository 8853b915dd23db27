//! Who may use the API: this page, and programs that are not a page at all.

use protocols::{
    auth::{random_token, same_secret},
    http::Request,
};
use std::{io, net::IpAddr};

pub enum Access {
    Loopback,
    Token(String),
}

impl Access {
    pub fn at(address: IpAddr) -> io::Result<Self> {
        if address.is_loopback() { Ok(Self::Loopback) } else { random_token().map(Self::Token) }
    }

    /// What the printed link ends in.
    pub fn query(&self) -> String {
        match self {
            Self::Loopback => String::new(),
            Self::Token(token) => format!("?token={token}"),
        }
    }

    /// Why `request` may not be answered.
    pub fn refusal(&self, request: &Request) -> Option<&'static str> {
        let host = request.header("host").unwrap_or_default();
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, at)| at == host);
        let site = request.header("sec-fetch-site");
        if !request.header("origin").is_none_or(is_own)
            || !matches!(site, None | Some("same-origin" | "none"))
        {
            return Some("a page from another site may not use goodput");
        }
        match self {
            // Another site can point its own name at loopback, but cannot hide that name.
            Self::Loopback => (!names_loopback(host)).then_some("open this page as localhost"),
            Self::Token(token) => {
                let given = request.credentials("Bearer").or(request.parameter("token"));
                (!given.is_some_and(|given| same_secret(given, token)))
                    .then_some("the token is missing or old; open the link that goodput ui printed")
            }
        }
    }
}

/// Any port will do, since an SSH tunnel may change it.
fn names_loopback(host: &str) -> bool {
    host.parse::<model::Target>().is_ok_and(|target| {
        target.host.eq_ignore_ascii_case("localhost")
            || target.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
