//! A real webhook server, whose behaviour depends on the request's path.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::ByteString;
use rustls::crypto::ring;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::{Value, json};

pub struct Server {
    port: u16,
    pub authority: ByteString,
    /// While this is set it hangs up on every call.
    pub down: AtomicBool,
    /// Whether `hang-up-then-hang` has had its first call.
    has_hung_up: AtomicBool,
    /// The path and the request of each call that it has answered.
    calls: Mutex<Vec<(String, Value)>>,
}

impl Server {
    pub fn start() -> Arc<Self> {
        Self::named("127.0.0.1")
    }

    pub fn named(host: &str) -> Arc<Self> {
        let made = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        #[expect(deprecated, reason = "kube uses ring")]
        let tls = rustls::ServerConfig::builder_with_provider(ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls =
            Arc::new(tls.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Arc::new(Self {
            port: listener.local_addr().unwrap().port(),
            authority: ByteString(made.cert.pem().into()),
            down: AtomicBool::new(false),
            has_hung_up: AtomicBool::new(false),
            calls: Mutex::default(),
        });
        let serving = server.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (server, tls) = (serving.clone(), tls.clone());
                std::thread::spawn(move || server.answer(stream, tls));
            }
        });
        server
    }

    pub fn at(&self, path: &str) -> Value {
        json!({"url": format!("https://127.0.0.1:{}/{path}", self.port), "caBundle": self.authority})
    }

    pub fn calls(&self, path: &str) -> Vec<Value> {
        let calls = self.calls.lock().unwrap();
        calls.iter().filter(|(called, _)| called == path).map(|(_, call)| call.clone()).collect()
    }

    fn answer(&self, stream: TcpStream, tls: Arc<rustls::ServerConfig>) -> Option<()> {
        let tls = rustls::ServerConnection::new(tls).ok()?;
        let mut stream = BufReader::new(rustls::StreamOwned::new(tls, stream));
        let head: Vec<_> =
            (&mut stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
        let path = head.first()?.split(['/', '?', ' ']).nth(2)?;
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?;
        let mut body = vec![0; length.parse().ok()?];
        stream.read_exact(&mut body).ok()?;
        let mut review: Value = serde_json::from_slice(&body).ok()?;
        let request = review["request"].take();
        let (mut code, mut response) = (200, json!({"allowed": true}));
        match path {
            _ if self.down.load(Ordering::SeqCst) => return None,
            "hang-probes" if request["name"] == "other" => {}
            "hang-up-then-hang" if !self.has_hung_up.swap(true, Ordering::SeqCst) => return None,
            "hang" | "hang-probes" | "hang-up-then-hang" => {
                return stream.read_to_end(&mut body).ok().map(drop);
            }
            "hang-up" => return None,
            slow if slow.starts_with("deny-after-") => {
                std::thread::sleep(Duration::from_millis(slow.rsplit('-').next()?.parse().ok()?));
                response = json!({"allowed": false, "status": {"message": "no"}});
            }
            "missing" => code = 404,
            "deny" => response = json!({"allowed": false, "status": {"message": "no"}}),
            "picky" if request["object"]["data"]["password"] != "sesame" => {
                response = json!({"allowed": false, "status": {"message": "no password"}});
            }
            "convert" | "convert-renames" | "convert-forgets" => {
                let mut objects = request["objects"].as_array()?.clone();
                for object in &mut objects {
                    object["apiVersion"] = request["desiredAPIVersion"].clone();
                    convert(path, object);
                }
                response = json!({"convertedObjects": objects, "result": {"status": "Success"}});
            }
            _ => {}
        }
        response["uid"] = request["uid"].clone();
        review["response"] = response;
        self.calls.lock().unwrap().push((path.to_owned(), request));
        let body = if code == 200 { review.to_string() } else { String::new() };
        let reply = format!(
            "HTTP/1.1 {code} -\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(reply.as_bytes()).ok()
    }
}

/// Changes the spec of an object that has just been given another version.
fn convert(path: &str, object: &mut Value) {
    let is_v2 = object["apiVersion"].as_str().is_some_and(|it| it.ends_with("/v2"));
    let (from, to) = if is_v2 { ("size", "replicas") } else { ("replicas", "size") };
    let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) else { return };
    if path == "convert-forgets" {
        spec.remove("colour");
    }
    if path == "convert-renames"
        && let Some(value) = spec.remove(from)
    {
        spec.insert(to.to_owned(), value);
    }
}
