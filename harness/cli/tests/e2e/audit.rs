//! A cluster whose API server logs who asked for what, and users with few rights on it.

use serde_json::{Value, json};

use crate::support::{Kept, Project};

const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: Metadata, userGroups: [guests], omitStages: [ResponseStarted, Panic]}
";

pub struct Audited {
    pub cluster: Kept,
    files: Project,
}

impl Audited {
    pub fn up() -> Self {
        let files = Project::new().file("policy.yaml", POLICY);
        let flag = |name, file| format!("--audit-{name}={}", files.path(file).display());
        let cluster = Kept::with(&[flag("policy-file", "policy.yaml"), flag("log-path", "log")]);
        Self { cluster, files }
    }

    /// Issues a client certificate for `user`, and returns it and its key in PEM.
    pub fn certificate(&self, user: &str) -> (String, String) {
        let read = |name| std::fs::read_to_string(self.cluster.kubeconfig.with_file_name(name));
        let key = rcgen::KeyPair::from_pem(&read("ca.key").unwrap()).unwrap();
        let issuer = rcgen::Issuer::from_ca_cert_pem(&read("ca.crt").unwrap(), key).unwrap();
        let (mut params, key) = (rcgen::CertificateParams::default(), rcgen::KeyPair::generate());
        params.distinguished_name.push(rcgen::DnType::CommonName, user);
        params.distinguished_name.push(rcgen::DnType::OrganizationName, "guests");
        let key = key.unwrap();
        (params.signed_by(&key, &issuer).unwrap().pem(), key.serialize_pem())
    }

    /// Gives `project` the file `kubeconfig`, which signs in as `user`.
    pub fn sign_in(&self, project: Project, user: &str) -> Project {
        let ((certificate, key), mut config) = (self.certificate(user), self.cluster.config());
        config["users"][0]["user"] = json!({"client-certificate": "crt", "client-key": "key"});
        project.file("crt", certificate).file("key", key).file("kubeconfig", config.to_string())
    }

    /// The requests of a user that have reached this stage, such as `RequestReceived`.
    pub fn requests(&self, user: &str, stage: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.files.path("log")).unwrap_or_default();
        // Another user's last line may be half written.
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries.filter(|it| it["user"]["username"] == user && it["stage"] == stage).collect()
    }
}
