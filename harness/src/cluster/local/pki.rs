//! The keys and certificates of one control plane.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use sha2::{Digest, Sha256};

/// The name under which the API server calls aggregated APIs.
pub(super) const FRONT_PROXY: &str = "front-proxy-client";

/// File names and PEM texts.
pub(super) type Files = Vec<(&'static str, String)>;

pub(super) fn generate() -> Result<Files, rcgen::Error> {
    let cluster = authority("seaworthy-ca")?;
    let names = ["127.0.0.1", "localhost", "kubernetes.default.svc"];
    let (server, server_key) =
        leaf(&cluster, "kube-apiserver", &names, ExtendedKeyUsagePurpose::ServerAuth)?;
    // The front proxy gets an authority of its own, because whoever has a certificate from it may
    // claim to be any user.
    let front = authority("seaworthy-front-proxy-ca")?;
    let (proxy, proxy_key) = leaf(&front, FRONT_PROXY, &[], ExtendedKeyUsagePurpose::ClientAuth)?;
    let accounts = KeyPair::generate()?;
    Ok(vec![
        ("ca.crt", cluster.pem()),
        ("ca.key", cluster.key().serialize_pem()),
        ("server.crt", server),
        ("server.key", server_key),
        ("front-proxy-ca.crt", front.pem()),
        ("front-proxy.crt", proxy),
        ("front-proxy.key", proxy_key),
        ("accounts.pub", accounts.public_key_pem()),
        ("accounts.key", accounts.serialize_pem()),
    ])
}

/// A bearer token that cannot be guessed, drawn from the same source as the keys.
pub(super) fn token() -> Result<String, rcgen::Error> {
    Ok(hex::encode(Sha256::digest(KeyPair::generate()?.serialized_der())))
}

fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
}

fn leaf(
    issuer: &CertifiedIssuer<'_, KeyPair>,
    name: &str,
    hosts: &[&str],
    purpose: ExtendedKeyUsagePurpose,
) -> Result<(String, String), rcgen::Error> {
    let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![purpose];
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok((params.signed_by(&key, issuer)?.pem(), key.serialize_pem()))
}
