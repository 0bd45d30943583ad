//! The parts of a URL that choose a rule.

use std::fmt;
use std::str::FromStr;

use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Request {
    /// In lower case, without a port or a final dot.
    pub(super) host: String,
    pub(super) path: String,
    pub(super) secure: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadUrl {
    #[error("not a URL: {0}")]
    Syntax(#[from] url::ParseError),
    #[error("an Ingress serves http and https, not {0}")]
    Scheme(String),
    #[error("a URL needs a host before its path, as in shop.example/cart")]
    NoHost,
}

/// Reads a URL as a browser's address bar does: the scheme may be left out.
impl FromStr for Request {
    type Err = BadUrl;

    fn from_str(text: &str) -> Result<Self, BadUrl> {
        let text = text.trim();
        let url = match text.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?', '#'])) {
            Some(_) => Url::parse(text)?,
            None if text.starts_with('/') => return Err(BadUrl::NoHost),
            None => Url::parse(&format!("http://{text}"))?,
        };
        if !["http", "https"].contains(&url.scheme()) {
            return Err(BadUrl::Scheme(url.scheme().into()));
        }
        let host = url.host_str().ok_or(BadUrl::NoHost)?.trim_end_matches('.').into();
        Ok(Self { host, path: url.path().into(), secure: url.scheme() == "https" })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", if self.secure { "https" } else { "http" }, self.host, self.path)
    }
}
