//! The API server's feature that translates an `exec` or `attach` from WebSocket to SPDY.
//!
//! With it, the server accepts the connection first, and then reports on it that the kubelet has
//! refused. Our nodes refuse at once, and client-go drops what arrives before it has set up its
//! streams. Now and then `kubectl exec` would thus exit 0 though no command has run. Without the
//! feature, the refusal is the reply to the handshake.

use std::path::Path;

use crate::support::error::{Doing, Error};
use crate::support::exec::Command;

const GATE: &str = "TranslateStreamCloseWebsocketRequests";

/// Returns the flag that turns the feature off, unless this server would refuse to start with it.
/// A server's help lists the gates that can be set.
pub(super) async fn off(api_server: &Path) -> Result<Option<String>, Error> {
    let asking = Command::new(api_server, ["--help"]).full_env([]).output();
    let output = asking.await.doing(format_args!("start {}", api_server.display()))?;
    Ok(output.stdout.contains(GATE).then(|| format!("--feature-gates={GATE}=false")))
}
