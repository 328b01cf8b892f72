//! Changes an object in a `local` cluster's etcd, for the two values that the simulation needs and
//! the API server will not take: an endpoint on loopback, and a time of creation.
//!
//! The messages and their field numbers are those of `rpc.proto` in etcd's API.

use std::path::PathBuf;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::{Resource, ResourceExt};
use prost::Message;
use serde::Serialize;
use tokio::net::UnixStream;
use tokio_util::task::AbortOnDropHandle;

use crate::support::error::{Doing, Error};

/// The values of `Compare.target` for a key's last revision, and the length of a gRPC frame's head.
const MOD_REVISION: i32 = 2;
const FRAME_HEAD: usize = 5;

#[derive(Clone)]
pub(super) struct Etcd {
    socket: PathBuf,
    prefix: String,
}

#[derive(Message)]
struct TxnRequest {
    #[prost(message, repeated, tag = "1")]
    compare: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    success: Vec<RequestOp>,
}

/// A test for equality, which is the default.
#[derive(Message)]
struct Compare {
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(string, tag = "3")]
    key: String,
    #[prost(int64, tag = "6")]
    mod_revision: i64,
}

#[derive(Message)]
struct RequestOp {
    #[prost(message, optional, tag = "2")]
    put: Option<PutRequest>,
}

#[derive(Message)]
struct PutRequest {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

#[derive(Message)]
struct TxnResponse {
    #[prost(bool, tag = "2")]
    succeeded: bool,
}

impl Etcd {
    /// `flags` are the user's for the API server. Returns `None` if they make it keep objects in
    /// another etcd or encrypt them, since it could then not read what we write.
    pub fn new(socket: PathBuf, flags: &[String]) -> Option<Self> {
        let foreign = ["--etcd-servers", "--encryption-provider-config"];
        if flags.iter().any(|flag| foreign.iter().any(|name| flag.starts_with(name))) {
            return None;
        }
        let line = flags.join("=");
        let prefix =
            line.rsplit_once("--etcd-prefix=").and_then(|(_, rest)| rest.split('=').next());
        Some(Self { socket, prefix: prefix.unwrap_or("registry").trim_matches('/').to_owned() })
    }

    /// Replaces an object that the API server keeps under `directory`. It fails if the object has
    /// changed or gone since it was read.
    pub async fn replace<K>(&self, directory: &str, mut object: K) -> Result<(), Error>
    where
        K: Resource + Serialize,
    {
        let namespace = object.namespace().map(|it| it + "/").unwrap_or_default();
        let key = format!("/{}/{directory}/{namespace}{}", self.prefix, object.name_any());
        let storing = format!("store {key}");
        // An object's version is the revision of its key, and is no part of the value.
        let version = object.meta_mut().resource_version.take().unwrap_or_default();
        let mod_revision = version.parse().doing(&storing)?;
        let value = serde_json::to_vec(&object).doing(&storing)?;
        let request = TxnRequest {
            compare: vec![Compare { target: MOD_REVISION, key: key.clone(), mod_revision }],
            success: vec![RequestOp { put: Some(PutRequest { key, value }) }],
        };
        match self.transact(&request).await?.succeeded {
            true => Ok(()),
            false => Err(Error::Setup(format!("cannot {storing}: it has changed"))),
        }
    }

    async fn transact(&self, request: &TxnRequest) -> Result<TxnResponse, Error> {
        const CALL: &str = "call etcd";
        let stream = TokioIo::new(UnixStream::connect(&self.socket).await.doing(CALL)?);
        let handshake = hyper::client::conn::http2::handshake(TokioExecutor::new(), stream);
        let (mut sender, connection) = handshake.await.doing(CALL)?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));

        let length = u32::try_from(request.encoded_len()).doing(CALL)?.to_be_bytes();
        let frame = Bytes::from([&[0][..], &length, &request.encode_to_vec()].concat());
        let request = http::Request::post("http://etcd/etcdserverpb.KV/Txn")
            .header(http::header::CONTENT_TYPE, "application/grpc")
            .header(http::header::TE, "trailers")
            .body(Full::new(frame));
        let response = sender.send_request(request.doing(CALL)?).await.doing(CALL)?;
        let reply = response.into_body().collect().await.doing(CALL)?.to_bytes();
        let refused = || Error::Setup("etcd refused a transaction".to_owned());
        TxnResponse::decode(reply.get(FRAME_HEAD..).ok_or_else(refused)?).doing(CALL)
    }
}
