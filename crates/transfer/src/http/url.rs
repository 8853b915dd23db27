//! An HTTP URL that never shows its query, where signed URLs keep their token.

use crate::{Error, errors};
use model::Target;
use oxiri::IriRef;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use std::fmt;
use ureq_proto::http::Uri;

/// Always `http` or `https`, with a host and without a user.
#[derive(Clone, PartialEq, Eq)]
pub struct Url(Uri);

/// What people and servers leave bare but a request line cannot hold.
const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

impl Url {
    pub fn of(target: &Target) -> Result<Self, Error> {
        let port = target.port.map(|port| format!(":{port}")).unwrap_or_default();
        let query = target.query.as_ref().map(|query| format!("?{}", query.expose()));
        let path = if target.path.is_empty() { "/" } else { &target.path };
        let rest = format!("{path}{}", query.unwrap_or_default());
        let rest = percent_encode(rest.as_bytes(), UNSAFE);
        let text = format!("{}://{}{port}{rest}", target.scheme.name(), target.url_host());
        Self::parse(&text).ok_or_else(|| Error::unsupported(format!("{target} is not a valid URL")))
    }

    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        let plain = !uri.authority()?.as_str().contains('@') && !uri.host()?.is_empty();
        (plain && matches!(uri.scheme_str()?, "http" | "https")).then_some(Self(uri))
    }

    /// Where a `Location` header leads from here (RFC 3986, section 5).
    pub fn join(&self, reference: &[u8]) -> Result<Self, Error> {
        let reference = percent_encode(reference.trim_ascii(), UNSAFE).to_string();
        // Unchecked, because servers leave brackets and `%` bare. `parse` judges the result.
        let base = IriRef::parse_unchecked(self.0.to_string());
        let text = base.resolve_unchecked(&IriRef::parse_unchecked(reference));
        Self::parse(text.as_str()).ok_or_else(|| {
            errors::refused(
                format!("get {self}"),
                "it redirects to something that is not an HTTP URL",
            )
        })
    }

    /// Another file in the same folder, with the same query.
    pub fn sibling(&self, name: &str) -> Result<Self, Error> {
        let query = self.0.query().map(|query| format!("?{query}")).unwrap_or_default();
        self.join(format!("{name}{query}").as_bytes())
    }

    pub fn uri(&self) -> &Uri {
        &self.0
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }

    fn scheme(&self) -> &str {
        self.0.scheme_str().unwrap_or_default()
    }

    fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.0.authority().map_or("", |a| a.as_str()))
    }

    pub fn is_secure(&self) -> bool {
        self.scheme() == "https"
    }

    pub fn host(&self) -> String {
        self.0.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase()
    }

    pub fn port(&self) -> u16 {
        self.0.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 })
    }

    /// Whether what is entrusted to this URL may go to `other`: the same server, or the usual
    /// step up to HTTPS.
    pub fn shares_credentials_with(&self, other: &Self) -> bool {
        let endpoint = |url: &Self| (url.is_secure(), url.port());
        let upgrade = (endpoint(self), endpoint(other)) == ((false, 80), (true, 443));
        self.host() == other.host() && (endpoint(self) == endpoint(other) || upgrade)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), model::text::printable(self.path(), 200))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::of(&text.parse().unwrap()).unwrap()
    }

    #[test]
    fn locations_resolve_against_the_request() {
        let base = url("https://me:pw@a:8443/b/c/d?sig=1");
        assert_eq!(base.to_string(), "https://a:8443/b/c/d");
        for (location, expected) in [
            ("e", "https://a:8443/b/c/e"),
            ("../e f?x=/../#y", "https://a:8443/b/e%20f?x=/../"),
            ("/../e/.", "https://a:8443/e/"),
            ("?x=a:b", "https://a:8443/b/c/d?x=a:b"),
            ("//[::1]/é", "https://[::1]/%C3%A9"),
            ("HTTP://z/e", "http://z/e"),
            ("e[1]%?f[]=2", "https://a:8443/b/c/e[1]%?f[]=2"),
        ] {
            assert_eq!(base.join(location.as_bytes()).unwrap().uri().to_string(), expected);
        }
        for location in ["file:///etc/passwd", "ftp://z/e", "http://me:pw@z/", "mailto:x"] {
            assert!(base.join(location.as_bytes()).is_err(), "{location}");
        }
    }

    #[test]
    fn credentials_stay_with_their_server() {
        let vouches = |from, to| url(from).shares_credentials_with(&url(to));
        assert!(vouches("http://a/x", "http://A:80/y") && vouches("http://a", "https://a"));
        assert!(!vouches("https://a", "http://a") && !vouches("http://a", "http://a:81"));
        assert!(!vouches("https://a", "https://b"));
    }
}
