//! Errors in the API server's own form. We build ours so that clients classify them as they would
//! real ones.

use http::{HeaderValue, Response, StatusCode, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

use super::{Verb, protobuf};

/// Whether a controller that gets this status is in trouble. It meets the others in its usual work.
pub(super) fn is_refusal(status: StatusCode) -> bool {
    status.as_u16() >= 400 && !matches!(status.as_u16(), 404 | 409 | 410 | 429 | 504)
}

/// Reads the message of the Status that a response holds.
pub(super) fn message_in(body: &[u8]) -> Option<String> {
    protobuf::status_message(body).or_else(|| serde_json::from_slice::<Status>(body).ok()?.message)
}

pub(super) struct Refusal {
    pub(super) code: u16,
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Refusal {
    /// An error that a case asked for.
    pub(super) fn injected(code: u16, verb: Verb) -> Self {
        let reason = match code {
            400 => "BadRequest",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            409 if verb == Verb::Create => "AlreadyExists",
            409 => "Conflict",
            410 => "Expired",
            413 => "RequestEntityTooLarge",
            422 => "Invalid",
            429 => "TooManyRequests",
            500 => "InternalError",
            503 => "ServiceUnavailable",
            504 => "Timeout",
            _ => "",
        };
        Self { code, reason, message: format!("error {code} injected by seaworthy") }
    }

    pub(super) fn status(&self) -> Status {
        Status {
            status: Some("Failure".into()),
            code: Some(self.code.into()),
            reason: Some(self.reason.into()),
            message: Some(self.message.clone()),
            ..Status::default()
        }
    }

    /// The response is always JSON, since clients decode by its content type, whatever they asked
    /// for.
    pub(super) fn response(&self, retry_after: Option<u32>) -> Response<String> {
        let body = serde_json::to_string(&self.status()).expect("a Status is plain data");
        let mut response = Response::new(body);
        *response.status_mut() =
            StatusCode::from_u16(self.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(seconds) = retry_after {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
