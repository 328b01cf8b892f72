//! Signs certificates. No I/O.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rcgen::{Issuer, KeyPair};

use super::keys::Failure;
use super::spec::CertificateSpec;
use crate::support::private_key;

pub(super) enum Signer {
    /// Each certificate is signed with its own key.
    Own,
    Authority(Box<Authority>),
}

pub(super) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// The certificates between those that it signs and the root.
    chain: String,
    root: String,
}

/// Returns a value of a Secret, unless it is missing or empty.
pub(super) fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a ByteString> {
    secret.data.as_ref()?.get(key).filter(|value| !value.0.is_empty())
}

impl Signer {
    /// Reads the Secret of a CA issuer.
    pub fn of(secret: &Secret) -> Result<Self, Failure> {
        let text = |key| value(secret, key).map(|it| String::from_utf8_lossy(&it.0).into_owned());
        let certificate = text("tls.crt").ok_or("it has no tls.crt")?;
        let key = private_key::read(text("tls.key").ok_or("it has no tls.key")?.as_bytes())?;
        let issuer = Issuer::from_ca_cert_pem(&certificate, key)?;
        let root = text("ca.crt").unwrap_or_else(|| certificate.clone());
        let chain = if root.trim() == certificate.trim() { String::new() } else { certificate };
        Ok(Self::Authority(Box::new(Authority { issuer, chain, root })))
    }

    /// Returns the values of a Certificate's Secret, for the given key.
    pub fn sign(
        &self,
        spec: &CertificateSpec,
        key: String,
    ) -> Result<[(&'static str, String); 3], Failure> {
        let (mut params, pair) = (spec.params()?, private_key::read(key.as_bytes())?);
        let (certificate, root) = match self {
            Self::Own => {
                let certificate = params.self_signed(&pair)?.pem();
                (certificate.clone(), certificate)
            }
            Self::Authority(authority) => {
                params.use_authority_key_identifier_extension = true;
                let certificate = params.signed_by(&pair, &authority.issuer)?.pem();
                (certificate + &authority.chain, authority.root.clone())
            }
        };
        Ok([("tls.crt", certificate), ("tls.key", key), ("ca.crt", root)])
    }
}
