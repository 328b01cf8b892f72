//! Makes private keys.

use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519};
use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use serde::Deserialize;

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The `privateKey` of a Certificate.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct KeySpec {
    algorithm: Algorithm,
    encoding: Encoding,
    size: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum Algorithm {
    #[default]
    #[serde(rename = "RSA")]
    Rsa,
    #[serde(rename = "ECDSA")]
    Ecdsa,
    Ed25519,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Encoding {
    #[default]
    Pkcs1,
    Pkcs8,
}

impl KeySpec {
    pub fn check(self) -> Result<(), String> {
        match (self.algorithm, self.size) {
            (Algorithm::Rsa, Some(2048 | 3072 | 4096)) | (Algorithm::Ecdsa, Some(256 | 384)) => {
                Ok(())
            }
            (Algorithm::Ed25519, _) | (_, None) => Ok(()),
            (_, Some(size)) => Err(format!("it cannot make such a key of size {size}")),
        }
    }

    /// Returns a new key in PEM. An RSA key takes a while. The other keys are always in PKCS #8.
    pub fn generate(self) -> Result<String, Failure> {
        let algorithm = match (self.algorithm, self.size) {
            (Algorithm::Rsa, size) => {
                let key = rsa::PrivateKey::new(&mut getrandom::SysRng, size.unwrap_or(2048))?;
                return Ok(match self.encoding {
                    Encoding::Pkcs1 => key.to_pkcs1_pem(LineEnding::LF)?.to_string(),
                    Encoding::Pkcs8 => key.to_pkcs8_pem(LineEnding::LF)?.to_string(),
                });
            }
            (Algorithm::Ecdsa, Some(384)) => &PKCS_ECDSA_P384_SHA384,
            (Algorithm::Ecdsa, _) => &PKCS_ECDSA_P256_SHA256,
            (Algorithm::Ed25519, _) => &PKCS_ED25519,
        };
        Ok(KeyPair::generate_for(algorithm)?.serialize_pem())
    }
}
