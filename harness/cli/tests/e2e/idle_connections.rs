//! The API server closes idle connections, and a write that is sent just then must not be lost.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use crate::cases::project;
use crate::relay::relay;
use crate::support::shared;

/// The API server allows 32 s.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

/// Closes an idle connection at the worst time, which is when its next request comes.
fn close_when_idle(mut client: TcpStream, mut cluster: TcpStream) {
    let (mut bytes, mut last) = ([0; 4096], Instant::now());
    while let Ok(count @ 1..) = client.read(&mut bytes) {
        if last.elapsed() >= IDLE_LIMIT || cluster.write_all(&bytes[..count]).is_err() {
            break;
        }
        last = Instant::now();
    }
    let _ = (client.shutdown(Shutdown::Both), cluster.shutdown(Shutdown::Both));
}

#[test]
#[ignore = "slow: leaves its connections idle for 30 s"]
fn a_write_after_a_long_step_is_sent_on_a_new_connection() {
    let mut config = shared().config();
    let server = format!("https://{}", relay(close_when_idle));
    config["clusters"][0]["cluster"]["server"] = server.into();
    let case = format!(
        "
timeout: 2m
steps:
  - create: {{CM, metadata: {{name: before}}}}
  - run: sleep {}
  - create: {{CM, metadata: {{name: after}}}}
  - expect: {{CM, metadata: {{name: after}}}}",
        IDLE_LIMIT.as_secs()
    );
    let project = project(&case).file("kubeconfig", config.to_string());
    project.run(&["s", "--kubeconfig=kubeconfig"]).exits(0);
}
