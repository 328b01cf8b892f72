//! A real registry on loopback, and a token service for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};

use crate::image_support::{Image, Layout};
use crate::support::eventually;

pub const LOGIN: &str = "user:sesame";
pub const IDENTITY_TOKEN: &str = "open-sesame";
/// `LOGIN`, hashed with bcrypt.
const HTPASSWD: &str = "user:$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW";

pub enum Access {
    Open,
    /// With TLS. Its certificate is written to `basic.crt`.
    Basic,
    /// Anyone gets a token for the repository `public`.
    Token,
}

/// It stops when it is dropped. Registries in one directory share their images.
pub struct Registry {
    pub host: String,
    process: Child,
}

impl Registry {
    pub fn start(directory: &Path, access: Access) -> Self {
        let write = |name: &str, content: &str| {
            fs::write(directory.join(name), content).unwrap();
            directory.join(name)
        };
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": directory.join("storage")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        let name = match access {
            Access::Open => "open",
            Access::Basic => {
                config["auth"]["htpasswd"] =
                    json!({"realm": "test", "path": write("htpasswd", HTPASSWD)});
                config["http"]["tls"] = json!({
                    "certificate": write("basic.crt", &identity.cert.pem()),
                    "key": write("basic.key", &identity.signing_key.serialize_pem()),
                });
                "basic"
            }
            Access::Token => {
                let bundle = write("token.crt", &identity.cert.pem());
                config["auth"]["token"] = json!({"rootcertbundle": bundle, "issuer": "test",
                    "service": "test", "realm": token_service(identity)});
                "token"
            }
        };
        let log = directory.join(format!("{name}.log"));
        let file = File::create(&log).unwrap();
        let process = (Command::new("docker-registry").arg("serve"))
            .arg(write(&format!("{name}.yml"), &config.to_string()))
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .expect("docker-registry is missing; ci/install.sh installs it");
        let mut registry = Self { host: String::new(), process };
        let listening = regex::Regex::new(r#"listening on (127\.0\.0\.1:\d+)[,"]"#).unwrap();
        let text = || fs::read_to_string(&log).unwrap();
        eventually(|| {
            listening.is_match(&text()) || registry.process.try_wait().unwrap().is_some()
        });
        let text = text();
        registry.host = listening.captures(&text).expect(&text)[1].to_owned();
        registry
    }

    /// Pushes an index of these images to an open registry, and returns the digest of the index.
    pub fn push(&self, repository: &str, tag: &str, images: &[Image]) -> String {
        let mut layout = Layout::default();
        let index = layout.index(images)["digest"].as_str().unwrap().to_owned();
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let base = format!("http://{}/v2/{repository}", self.host);
        let mut manifests = Vec::new();
        for (path, content) in &layout.0 {
            let digest = path.replace("blobs/sha256/", "sha256:");
            let document: Value = serde_json::from_slice(content).unwrap_or_default();
            if let Some(kind) = document["mediaType"].as_str() {
                manifests.push((digest == index, digest, kind.to_owned(), content));
                continue;
            }
            let upload = agent.post(format!("{base}/blobs/uploads/")).send_empty().unwrap();
            let location = upload.headers()["location"].to_str().unwrap();
            agent.put(format!("{location}&digest={digest}")).send(content).unwrap();
        }
        manifests.sort();
        for (is_index, digest, kind, content) in manifests {
            let name = if is_index { tag } else { &digest };
            agent.put(format!("{base}/manifests/{name}")).content_type(kind).send(content).unwrap();
        }
        index
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Serves tokens until the tests end, and returns its address.
fn token_service(identity: rcgen::CertifiedKey<rcgen::KeyPair>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/token", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = (&mut reader).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
            std::io::Read::read_exact(&mut reader, &mut body).unwrap();
            let query = head[0].split([' ', '?']).nth(2).unwrap();
            let form = if body.is_empty() { query.as_bytes() } else { &body };
            let field = |name: &str| {
                let found = form_urlencoded::parse(form).find(|(key, _)| key == name);
                found.map(|(_, value)| value.into_owned()).unwrap_or_default()
            };
            let scope = field("scope");
            let repository = scope.split(':').nth(1).unwrap();
            let is_allowed = repository == "public"
                || header("authorization: Basic ") == Some(&BASE64_STANDARD.encode(LOGIN))
                || field("refresh_token") == IDENTITY_TOKEN;
            let actions = Vec::from_iter(is_allowed.then_some("pull"));
            let claims = json!({"iss": "test", "aud": field("service"), "exp": u32::MAX,
                "access": [{"type": "repository", "name": repository, "actions": actions}]});
            let key = if body.is_empty() { "token" } else { "access_token" };
            let reply = json!({key: sign(&identity, &claims)});
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}").unwrap();
        }
    });
    address
}

fn sign(identity: &rcgen::CertifiedKey<rcgen::KeyPair>, claims: &Value) -> String {
    let head = json!({"alg": "ES384", "x5c": [BASE64_STANDARD.encode(identity.cert.der())]});
    let text = [&head, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    let (random, key) = (SystemRandom::new(), identity.signing_key.serialize_der());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, &key, &random).unwrap();
    let signature = key.sign(&random, text.as_bytes()).unwrap();
    format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
