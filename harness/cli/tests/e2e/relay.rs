//! A TCP relay in front of the shared cluster's API server.

use std::net::{TcpListener, TcpStream};

use crate::support::shared;

/// Starts a relay, and returns its `HOST:PORT`. The server's bytes pass unchanged, and `forward`
/// passes on the client's. It is given the client's stream and then the server's.
pub fn relay(forward: fn(TcpStream, TcpStream)) -> String {
    let server = shared().config()["clusters"][0]["cluster"]["server"].clone();
    let server = server.as_str().unwrap().trim_start_matches("https://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let cluster = TcpStream::connect(&server).unwrap();
            let (mut from, mut to) = (cluster.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || forward(client, cluster));
        }
    });
    address
}
