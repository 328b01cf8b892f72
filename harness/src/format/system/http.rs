//! An HTTP request that a step sends to a program, and its reply.

use std::collections::BTreeMap;

use http_body_util::{BodyExt, Limited};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::process::Scheme;

/// An HTTP request to a program.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HttpCall {
    /// A number, or the name of a Service's port.
    pub port: Option<String>,
    pub scheme: Scheme,
    pub method: Method,
    /// It starts with a slash, and is encoded.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl HttpCall {
    /// Whether the API server would read a header of this name, and not pass it on.
    pub fn is_for_api_server(header: &str) -> bool {
        let header = header.to_lowercase();
        header == "authorization" || header.starts_with("impersonate-")
    }

    /// Builds the request, with `prefix` before its path.
    pub fn build<B: From<Vec<u8>>>(&self, prefix: &str) -> http::Result<http::Request<B>> {
        (self.headers.iter())
            .fold(http::Request::builder(), |all, (name, value)| all.header(name, value))
            .method(self.method.to_string().as_str())
            .uri(format!("{prefix}{}", self.path))
            .body(self.body.clone().into_bytes().into())
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Method {
    #[default]
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    /// Whether the request changes nothing, and so may be sent again.
    pub fn is_safe(self) -> bool {
        self == Self::Get
    }

    /// Returns the verb that RBAC asks for when the API server passes such a request on.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Post => "create",
            Self::Put => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HttpReply {
    pub code: u16,
    /// Each name is in lower case. The values of a repeated header are joined by commas.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl HttpReply {
    /// A longer body is refused.
    const LIMIT: usize = 64 << 20;

    pub async fn read<B>(response: http::Response<B>) -> Result<Self, tower::BoxError>
    where
        B: hyper::body::Body<Error: Into<tower::BoxError>>,
    {
        let (head, body) = response.into_parts();
        let body = Limited::new(body, Self::LIMIT).collect().await?.to_bytes();
        let headers = head.headers.keys().map(|name| {
            let values = head.headers.get_all(name).iter();
            let values = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
            (name.to_string(), Vec::from_iter(values).join(", "))
        });
        let body = String::from_utf8_lossy(&body).into_owned();
        Ok(Self { code: head.status.as_u16(), headers: headers.collect(), body })
    }
}
