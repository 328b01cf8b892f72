//! Reads private keys as other programs write them.

use std::error::Error;

use rcgen::KeyPair;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::der::Encode;
use rsa::pkcs8::der::asn1::OctetStringRef;
use rsa::pkcs8::{AlgorithmIdentifierRef, EncodePrivateKey, ObjectIdentifier, PrivateKeyInfoRef};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

const EC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
/// These are P-256 and P-384.
const CURVES: [ObjectIdentifier; 2] = [
    ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7"),
    ObjectIdentifier::new_unwrap("1.3.132.0.34"),
];

/// Reads a key in any of the usual PEM forms. The signer takes only PKCS #8.
pub(crate) fn read(pem: &[u8]) -> Result<KeyPair, Box<dyn Error + Send + Sync>> {
    match PrivateKeyDer::from_pem_slice(pem)? {
        PrivateKeyDer::Pkcs1(key) => {
            let key = rsa::PrivateKey::from_pkcs1_der(key.secret_pkcs1_der())?;
            Ok(KeyPair::try_from(key.to_pkcs8_der()?.as_bytes())?)
        }
        PrivateKeyDer::Sec1(key) => {
            let on_curve = |curve: &ObjectIdentifier| {
                let algorithm =
                    AlgorithmIdentifierRef { oid: EC_KEY, parameters: Some(curve.into()) };
                let key = OctetStringRef::new(key.secret_sec1_der()).ok()?;
                KeyPair::try_from(PrivateKeyInfoRef::new(algorithm, key).to_der().ok()?).ok()
            };
            Ok(CURVES.iter().find_map(on_curve).ok_or("its curve is neither P-256 nor P-384")?)
        }
        key => Ok(KeyPair::try_from(&key)?),
    }
}
