//! Sends a registry's requests, and keeps them off plain HTTP unless they stay on this machine.

use std::io::{self, Read};

use http::{Method, StatusCode, header};
use serde::Deserialize;
use ureq::{Agent, Body, ResponseExt};
use url::{Host, Url};

use crate::support::download;
use crate::support::error::with_causes;

const REDIRECT_LIMIT: usize = 10;
/// How much of a refusal's body is read.
const REFUSAL_LIMIT: u64 = 4 << 10;
const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, \
                      application/vnd.oci.image.manifest.v1+json, \
                      application/vnd.docker.distribution.manifest.list.v2+json, \
                      application/vnd.docker.distribution.manifest.v2+json, */*";

pub(super) type Reply = http::Response<Body>;

pub(super) struct Transport {
    remote: Agent,
    /// It uses no proxy.
    local: Agent,
    is_local_registry: bool,
}

impl Transport {
    pub fn new(registry: &Url) -> Self {
        let client = || {
            let name = concat!("seaworthy/", env!("CARGO_PKG_VERSION"));
            download::client().http_status_as_error(false).max_redirects(0).user_agent(name)
        };
        Self {
            remote: client().build().new_agent(),
            local: client().proxy(None).build().new_agent(),
            is_local_registry: is_loopback(registry),
        }
    }

    fn agent(&self, url: &Url) -> io::Result<&Agent> {
        match (url.scheme(), is_loopback(url)) {
            ("https", false) => Ok(&self.remote),
            ("https", true) => Ok(&self.local),
            ("http", true) if self.is_local_registry => Ok(&self.local),
            _ => Err(io::Error::other(format!(
                "the registry leads to {}, but plain HTTP is used only on loopback",
                url.origin().ascii_serialization()
            ))),
        }
    }

    /// Follows redirects. Only the origin of `url` is sent the authorization.
    pub fn send(
        &self,
        method: Method,
        url: &Url,
        authorization: Option<&str>,
    ) -> io::Result<Reply> {
        let mut next = url.clone();
        for _ in 0..=REDIRECT_LIMIT {
            let mut request = (http::Request::builder().method(&method).uri(next.as_str()))
                .header(header::ACCEPT, ACCEPT);
            if let Some(value) = authorization.filter(|_| next.origin() == url.origin()) {
                request = request.header(header::AUTHORIZATION, value);
            }
            let request = request.body(()).map_err(io::Error::other)?;
            let reply = self.agent(&next)?.run(request).map_err(|it| unreachable(&next, &it))?;
            match header(&reply, "location").filter(|_| reply.status().is_redirection()) {
                Some(location) => next = next.join(location).map_err(io::Error::other)?,
                None => return Ok(reply),
            }
        }
        Err(io::Error::other(format!("the registry redirects more than {REDIRECT_LIMIT} times")))
    }

    pub fn post(&self, url: &Url, form: Vec<(&str, String)>) -> io::Result<Reply> {
        self.agent(url)?.post(url.as_str()).send_form(form).map_err(|it| unreachable(url, &it))
    }
}

/// Returns what a reply to `url` asks the client to prove. A host that the registry redirects to
/// is not heard, since it could name a token service of its own to get the password.
pub(super) fn challenges(reply: &Reply, url: &Url) -> Option<String> {
    let sender = Url::parse(&reply.get_uri().to_string()).ok()?;
    let all = reply.headers().get_all(header::WWW_AUTHENTICATE).iter();
    (reply.status() == StatusCode::UNAUTHORIZED && sender.origin() == url.origin())
        .then(|| all.filter_map(|it| it.to_str().ok()).collect::<Vec<_>>().join(", "))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub(super) fn header<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

/// Names only the origin, since the rest of an address may hold a signature.
fn unreachable(url: &Url, error: &ureq::Error) -> io::Error {
    let origin = url.origin().ascii_serialization();
    io::Error::other(format!("cannot reach {origin}: {}", with_causes(error)))
}

/// Describes a reply that is no success. `advice` is added if credentials could have helped.
pub(super) fn refusal(who: &str, reply: Reply, advice: &str) -> io::Error {
    #[derive(Deserialize)]
    struct Reasons {
        errors: Vec<Reason>,
    }
    #[derive(Deserialize)]
    struct Reason {
        message: String,
    }

    let status = reply.status();
    let mut message = format!("{who} answered {status}");
    let body = reply.into_body().into_reader().take(REFUSAL_LIMIT);
    for reason in serde_json::from_reader(body).map(|it: Reasons| it.errors).unwrap_or_default() {
        message = format!("{message}: {}", reason.message);
    }
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        message = format!("{message}\n{advice}");
    }
    io::Error::other(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_a_registry_on_loopback() {
        for (registry, url, is_allowed) in [
            ("https://a.test", "https://b.test", true),
            ("https://a.test", "http://a.test", false),
            ("https://a.test", "http://127.0.0.1", false),
            ("https://localhost.a.test", "http://localhost.a.test", false),
            ("https://localhost:5000", "http://127.0.0.2:5001", true),
            ("https://localhost:5000", "http://b.test", false),
            ("https://localhost:5000", "ftp://localhost", false),
        ] {
            let transport = Transport::new(&registry.parse().unwrap());
            assert_eq!(transport.agent(&url.parse().unwrap()).is_ok(), is_allowed, "{url}");
        }
    }
}
