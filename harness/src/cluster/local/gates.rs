//! Turns off features of the API server, if it has them. It would not start with an unknown gate.

use std::path::Path;

use crate::support::error::{Doing, Error};
use crate::support::exec::Command;

/// The feature that translates an `exec` or `attach` from WebSocket to SPDY.
///
/// With it, the server accepts the connection first, and then reports on it that the kubelet has
/// refused. Our nodes refuse at once, and client-go drops what arrives before it has set up its
/// streams. Now and then `kubectl exec` would thus exit 0 though no command has run. Without the
/// feature, the refusal is the reply to the handshake.
pub(super) const EXEC_TRANSLATION: &str = "TranslateStreamCloseWebsocketRequests";

/// A server's help, which lists the gates that can be set.
pub(super) struct Gates(String);

impl Gates {
    pub async fn of(api_server: &Path) -> Result<Self, Error> {
        let asking = Command::new(api_server, ["--help"]).full_env([]).output();
        Ok(Self(asking.await.doing(format_args!("start {}", api_server.display()))?.stdout))
    }

    /// Returns the flag that turns a feature off.
    pub fn off(&self, gate: &str) -> Option<String> {
        self.0.contains(&format!("{gate}=")).then(|| format!("--feature-gates={gate}=false"))
    }
}
