//! What downloads share: an HTTP client, a checksum, and a thread to block.

use std::io::{self, Read};
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// How long a connection may be silent before the download is given up.
const SILENCE: Duration = Duration::from_secs(60);

/// Returns the settings of a client that trusts this machine's authorities.
pub(crate) fn client() -> ConfigBuilder<AgentScope> {
    #[expect(
        deprecated,
        reason = "kube uses ring, and a second provider would make the default ambiguous"
    )]
    let ring = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(ring.into())
        .build();
    (ureq::Agent::config_builder().tls_config(tls))
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE))
}

/// Runs blocking work. A runtime waits for `spawn_blocking` tasks when it shuts down, whereas a
/// plain thread lets Ctrl-C end the process at once.
pub(crate) async fn detached<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || done.send(work()).ok());
    result.await.expect("the download thread panicked")
}

/// A reader that hashes what passes through it.
pub(crate) struct Hashing<R> {
    reader: R,
    hasher: Sha256,
    /// It is repeated, so that a broken connection is not later taken for the end of the content.
    failure: Option<(io::ErrorKind, String)>,
}

impl<R: Read> Hashing<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, hasher: Sha256::new(), failure: None }
    }

    /// Reads what is left, and returns the SHA-256 of the whole in hexadecimal.
    pub fn finish(mut self) -> io::Result<String> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(hex::encode(self.hasher.finalize()))
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some((kind, message)) = &self.failure {
            return Err(io::Error::new(*kind, message.as_str()));
        }
        let count = self.reader.read(buffer).inspect_err(|error| {
            if error.kind() != io::ErrorKind::Interrupted {
                self.failure = Some((error.kind(), error.to_string()));
            }
        })?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
