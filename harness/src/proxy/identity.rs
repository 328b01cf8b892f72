//! The certificate with which the proxy serves. Clients send their token only over TLS.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::{fs, io, path::Path};

use rcgen::{Certificate, CertificateParams, ExtendedKeyUsagePurpose, Issuer, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::support::private_key;

pub(crate) struct Identity {
    pub acceptor: TlsAcceptor,
    /// The certificate that clients must trust, as PEM.
    pub authority: String,
}

impl Identity {
    pub fn self_signed() -> io::Result<Self> {
        let own = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])
            .map_err(io::Error::other)?;
        Self::new(&own.cert, &own.signing_key, own.cert.pem(), false)
    }

    /// A certificate for loopback and `names`, from the authority of the cluster in `dir`. A pod
    /// trusts only that.
    pub fn of_cluster(dir: &Path, names: &[&str]) -> io::Result<Self> {
        Self::issued(dir, names, false)
    }

    /// With `takes_certificates`, a client may show a certificate from the same authority.
    pub(super) fn issued(dir: &Path, names: &[&str], takes_certificates: bool) -> io::Result<Self> {
        let [authority, key] = ["ca.crt", "ca.key"].map(|file| fs::read_to_string(dir.join(file)));
        let (authority, key) = (authority?, private_key::read(key?.as_bytes()));
        let key = key.map_err(io::Error::other)?;
        let sign = || {
            let issuer = Issuer::from_ca_cert_pem(&authority, key)?;
            let names = names.iter().map(|&name| name.to_owned());
            let names: Vec<_> = names.chain([Ipv4Addr::LOCALHOST.to_string()]).collect();
            let (mut params, own) = (CertificateParams::new(names)?, KeyPair::generate()?);
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            Ok::<_, rcgen::Error>((params.signed_by(&own, &issuer)?, own))
        };
        let (certificate, key) = sign().map_err(io::Error::other)?;
        Self::new(&certificate, &key, authority, takes_certificates)
    }

    fn new(
        certificate: &Certificate,
        key: &KeyPair,
        authority: String,
        takes_certificates: bool,
    ) -> io::Result<Self> {
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, which loopback can spare"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut clients = WebPkiClientVerifier::no_client_auth();
        if takes_certificates {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(CertificateDer::from_pem_slice(authority.as_bytes()));
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            clients = verifier.allow_unauthenticated().build().map_err(io::Error::other)?;
        }
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|tls| {
                tls.with_client_cert_verifier(clients)
                    .with_single_cert(vec![certificate.der().clone()], key.into())
            })
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), authority })
    }
}

#[cfg(test)]
mod tests {
    use rsa::pkcs1::{EncodeRsaPrivateKey, LineEnding};

    use super::*;

    #[test]
    fn the_authority_may_have_an_rsa_key_as_kubeadm_writes_it() {
        let key = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048).unwrap();
        let key = key.to_pkcs1_pem(LineEnding::LF).unwrap();
        let pair = private_key::read(key.as_bytes()).unwrap();
        let authority = CertificateParams::default().self_signed(&pair).unwrap().pem();
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("ca.key"), &key).unwrap();
        fs::write(dir.path().join("ca.crt"), &authority).unwrap();
        assert_eq!(Identity::issued(dir.path(), &[], true).unwrap().authority, authority);
    }
}
