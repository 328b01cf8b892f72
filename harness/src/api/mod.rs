//! Sends requests about objects of any kind to the API server. Code that has a Rust type for its
//! objects uses [`Api::client`].

pub(crate) mod admission;
mod cache;
mod client;
mod deletion;
pub(crate) mod denial;
mod discovery;
pub(crate) mod marks;
mod object;
mod pod;
mod proxy;
mod retry;
mod selector;
mod user;
pub(crate) mod versions;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use kube::client::Body;
use kube::core::Status;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use cache::DocumentCache;
pub(crate) use client::{IDLE_TIMEOUT, tcp_connector};
pub(crate) use deletion::{DeletionWait, ObjectRef};
pub(crate) use discovery::{Resource, Subresource, defines_kinds, segment};
pub(crate) use object::Object;
pub(crate) use pod::{ContainerRun, by_name, container_runs, container_statuses};
pub(crate) use proxy::proxy_from_environment;

use crate::support::error::with_causes;
use crate::support::timeouts::scaled;
pub(crate) use retry::Server;
use retry::retrying;
pub(crate) use selector::{Collection, Selector};
pub(crate) use user::User;

/// The field manager of everything that a case writes.
pub(crate) const CASE_MANAGER: &str = "seaworthy-case";

/// This is longer than the server's own limit of 60 s, so that the server's answer comes first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);

/// A connection to one cluster. Clones share the connections and what discovery has found.
#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    /// The client without retries. A cap on the rate wraps this one, so that it covers retries too.
    direct: kube::Client,
    server: Server,
    discovered: Arc<discovery::Discovered>,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ApiError {
    /// The server answered with an error.
    #[error("{} (HTTP {})", .0.message, .0.code)]
    Refused(Box<Status>),
    /// No usable answer came, so a write may or may not have happened.
    #[error("no answer from the API server: {0}")]
    Unreachable(String),
    #[error("the cluster has no kind `{kind}` in `{api_version}`{hint}")]
    UnknownKind { api_version: String, kind: String, hint: String },
}

impl ApiError {
    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn unreachable(error: impl std::error::Error) -> Self {
        Self::Unreachable(with_causes(&error))
    }
}

/// One request. Build its `path` with [`Resource::path`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Request {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    content_type: &'static str,
    accept: &'static str,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        let json = "application/json";
        Self {
            method: Method::GET,
            path: path.into(),
            query: Vec::new(),
            content_type: json,
            accept: json,
            headers: Vec::new(),
            body: Bytes::new(),
        }
    }

    fn write(method: Method, path: String, content_type: &'static str, body: &Value) -> Self {
        Self { method, content_type, body: body.to_string().into(), ..Self::get(path) }
    }

    pub fn create(path: String, object: &Value) -> Self {
        Self::write(Method::POST, path, "application/json", object)
    }

    /// A forced server-side apply.
    pub fn apply(path: String, object: &Value, manager: &str) -> Self {
        Self::write(Method::PATCH, path, "application/apply-patch+yaml", object)
            .with("fieldManager", manager)
            .with("force", "true")
    }

    pub fn merge_patch(path: String, patch: &Value) -> Self {
        Self::write(Method::PATCH, path, "application/merge-patch+json", patch)
    }

    pub fn json_patch(path: String, operations: &Value) -> Self {
        Self::write(Method::PATCH, path, "application/json-patch+json", operations)
    }

    pub fn replace(path: String, object: &Value) -> Self {
        Self::write(Method::PUT, path, "application/json", object)
    }

    /// A dry run must be asked for in `options`: with a body, the server ignores the query's.
    pub fn delete(path: String, options: &kube::api::DeleteParams) -> Self {
        if *options == Default::default() {
            // Kubernetes 1.25.3 fails to delete a collection if the request has an empty map.
            return Self { method: Method::DELETE, ..Self::get(path) };
        }
        let options = serde_json::to_value(options).expect("delete options are plain data");
        Self::write(Method::DELETE, path, "application/json", &options)
    }

    /// Sets a query parameter.
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.retain(|(earlier, _)| *earlier != name);
        self.query.push((name, value.to_string()));
        self
    }

    pub fn with_body(self, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..self }
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Makes the request in the name of `user`, if there is one.
    pub fn impersonating(mut self, user: Option<&User>) -> Self {
        self.headers.extend(user.into_iter().flat_map(User::headers));
        self
    }

    fn build(&self) -> Result<http::Request<Body>, http::Error> {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let separator = if query.is_empty() { "" } else { "?" };
        (self.headers.iter())
            .fold(http::Request::builder(), |all, (name, value)| all.header(*name, value))
            .method(&self.method)
            .uri(format!("{}{separator}{query}", self.path))
            .header(http::header::CONTENT_TYPE, self.content_type)
            .header(http::header::ACCEPT, self.accept)
            .body(self.body.clone().into())
    }
}

/// A successful answer.
#[derive(Debug)]
pub(crate) struct Reply {
    pub code: u16,
    pub warnings: Vec<String>,
    pub body: Bytes,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(ApiError::unreachable)
    }
}

/// The objects of a collection, as they all were at one revision.
#[derive(Debug)]
pub(crate) struct Listing {
    pub revision: String,
    pub objects: Vec<Object>,
}

/// One page of a list.
#[derive(serde::Deserialize)]
struct Page {
    metadata: kube::core::ListMeta,
    items: Option<Vec<Object>>,
}

impl Api {
    pub fn new(mut config: kube::Config, server: Server) -> Result<Self, kube::Error> {
        // kube would repeat any request on 503 and 504, which hides faults and can create twice.
        config.default_retry = false;
        let is_plain = config.proxy_url.is_none() && config.auth_info.exec.is_none();
        let direct = match server {
            Server::Shared if !is_plain => client::renewing(config)?,
            Server::Own | Server::Shared => client::without_delay(&config)?,
        };
        Ok(Self { client: retrying(&direct, server), direct, server, discovered: Arc::default() })
    }

    /// The same connection, at no more than `rate` requests a second.
    pub fn capped(&self, rate: std::num::NonZeroU32) -> Self {
        let direct = client::capped(&self.direct, rate);
        Self { client: retrying(&direct, self.server), direct, ..self.clone() }
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// The client that never repeats a request.
    pub fn direct_client(&self) -> &kube::Client {
        &self.direct
    }

    /// Sends a request. It is repeated only after a 429 with `Retry-After`, since the server has
    /// not acted on such a request.
    pub async fn send(&self, request: &Request) -> Result<Reply, ApiError> {
        let exchange = async {
            let (head, body) = self.answer(request).await?.into_parts();
            let warnings = head
                .headers
                .get_all(http::header::WARNING)
                .iter()
                .map(|value| warning_text(value.as_bytes()))
                .collect();
            let body = body.collect().await.map_err(ApiError::unreachable)?.to_bytes();
            Ok(Reply { code: head.status.as_u16(), warnings, body })
        };
        tokio::time::timeout(scaled(REQUEST_TIMEOUT), exchange)
            .await
            .map_err(ApiError::unreachable)?
    }

    /// Sends a request and leaves the body of a successful answer unread.
    pub async fn open(&self, request: &Request) -> Result<http::Response<Body>, ApiError> {
        let opening = tokio::time::timeout(scaled(REQUEST_TIMEOUT), self.answer(request));
        opening.await.map_err(ApiError::unreachable)?
    }

    async fn answer(&self, request: &Request) -> Result<http::Response<Body>, ApiError> {
        let built = request.build().map_err(ApiError::unreachable)?;
        let response = self.client.send(built).await.map_err(ApiError::unreachable)?;
        let code = response.status();
        tracing::trace!(method = %request.method, path = request.path, %code);
        if code.is_success() {
            return Ok(response);
        }
        let body = response.into_body().collect().await.map_err(ApiError::unreachable)?.to_bytes();
        let plain = |_| Status {
            message: String::from_utf8_lossy(&body).trim().to_owned(),
            ..Status::default()
        };
        let status = serde_json::from_slice(&body).unwrap_or_else(plain);
        Err(ApiError::Refused(Box::new(Status { code: code.as_u16(), ..status })))
    }

    /// Reads an object from storage. Returns `None` if there is none of that name.
    pub async fn get(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Object>, ApiError> {
        match self.send(&Request::get(resource.path(namespace, Some(name)))).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            reply => reply?.json().map(Some),
        }
    }

    /// The revision that storage has reached for the collection of a list request.
    pub async fn revision(&self, list: Request) -> Result<String, ApiError> {
        let page: Page = self.send(&list.with("limit", 1)).await?.json()?;
        Ok(page.metadata.resource_version.unwrap_or_default())
    }

    /// Lists the objects as they were at an earlier revision, which storage keeps for some minutes.
    pub async fn list_at(
        &self,
        resource: &Resource,
        request: Request,
        revision: impl ToString,
    ) -> Result<Vec<Object>, ApiError> {
        let request =
            request.with("resourceVersion", revision).with("resourceVersionMatch", "Exact");
        let page: Page = self.send(&request).await?.json()?;
        Ok(page.items.into_iter().flatten().map(|object| object.typed_as(resource)).collect())
    }

    /// Follows a list request to its last page.
    pub async fn list(&self, resource: &Resource, request: Request) -> Result<Listing, ApiError> {
        let mut request = request.with("limit", 500);
        let mut objects = Vec::new();
        loop {
            let page: Page = self.send(&request).await?.json()?;
            objects
                .extend(page.items.into_iter().flatten().map(|object| object.typed_as(resource)));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => request = request.with("continue", token),
                None => {
                    return Ok(Listing {
                        revision: page.metadata.resource_version.unwrap_or_default(),
                        objects,
                    });
                }
            }
        }
    }
}

/// Extracts the text from a `Warning` header, such as `299 - "deprecated"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let quoted = header.find('"').map_or(&*header, |start| &header[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
}
