use std::sync::Arc;

use greeter::Greeting;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::api::Patch;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::{Api, Client};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use crate::Error;

/// Makes a certificate, tells the API server to trust it, and answers reviews.
pub async fn serve(client: Client) -> Result<(), Error> {
    let own = rcgen::generate_simple_self_signed(["greeter.greeter.svc".to_owned()])?;
    let trust = json!({"webhooks": [{
        "name": "greetings.example.com",
        "clientConfig": {"caBundle": ByteString(own.cert.pem().into())},
    }]});
    Api::<ValidatingWebhookConfiguration>::all(client)
        .patch("greeter", &Default::default(), &Patch::Strategic(trust))
        .await?;

    #[expect(deprecated, reason = "kube uses ring, and a second provider would make it panic")]
    let provider = tokio_rustls::rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.into()], own.signing_key.into())?;
    let tls = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind((std::env::var("POD_IP")?, 9443)).await?;
    loop {
        let handshake = tls.accept(listener.accept().await?.0);
        tokio::spawn(async {
            let stream = TokioIo::new(handshake.await?);
            Ok::<_, Error>(
                http1::Builder::new().serve_connection(stream, service_fn(review)).await?,
            )
        });
    }
}

async fn review(call: Request<Incoming>) -> Result<Response<String>, Error> {
    let body = call.into_body().collect().await?.to_bytes();
    let request: AdmissionRequest<Greeting> =
        serde_json::from_slice::<AdmissionReview<Greeting>>(&body)?.try_into()?;
    let answer = AdmissionResponse::from(&request);
    let answer = match request.object.as_ref().and_then(|greeting| fault(&greeting.spec.to)) {
        Some(fault) => answer.deny(fault),
        None => answer,
    };
    let body = serde_json::to_string(&answer.into_review())?;
    Ok(Response::builder().header("content-type", "application/json").body(body)?)
}

fn fault(to: &str) -> Option<&'static str> {
    if to.trim().is_empty() {
        Some("spec.to names nobody")
    } else if to.contains('\n') {
        Some("spec.to must be one line")
    } else {
        None
    }
}
