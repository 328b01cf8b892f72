//! The API server closes idle connections, and a write that is sent just then must not be lost.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use crate::cases::project;
use crate::support::shared;

/// The API server allows 32 s.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

/// Relays to `server`, and closes an idle connection at the worst time: when its next request comes.
fn relay(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut cluster = TcpStream::connect(&server).unwrap();
            let (mut from, mut to) = (cluster.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let (mut bytes, mut last) = ([0; 4096], Instant::now());
                while let Ok(count @ 1..) = client.read(&mut bytes) {
                    if last.elapsed() >= IDLE_LIMIT || cluster.write_all(&bytes[..count]).is_err() {
                        break;
                    }
                    last = Instant::now();
                }
                let _ = (client.shutdown(Shutdown::Both), cluster.shutdown(Shutdown::Both));
            });
        }
    });
    address
}

#[test]
#[ignore = "slow: leaves its connections idle for 30 s"]
fn a_write_after_a_long_step_is_sent_on_a_new_connection() {
    let mut config = shared().config();
    let server = &mut config["clusters"][0]["cluster"]["server"];
    let relay = relay(server.as_str().unwrap().trim_start_matches("https://").to_owned());
    *server = format!("https://{relay}").into();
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
