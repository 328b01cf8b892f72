//! APIServices are proved before a case runs.

use crate::clusters::exclusive;
use crate::support::Project;

/// Serves an aggregated API, and a webhook that labels what it admits. Its arguments are its
/// address and the directory of its certificate.
pub const SERVER: &str = r#"
import base64, http.server, json, ssl, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def reply(self, value, code=200):
        body = json.dumps(value).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
    def do_GET(self):
        kinds = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": "tides.test/v1", "resources": []}
        self.reply(kinds, 200 if self.path.startswith("/apis/tides.test/v1") else 404)
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = json.dumps([{"op": "add", "path": "/metadata/labels", "value": {"admitted": "true"}}])
        answer = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
        self.reply({**review, "response": {"uid": review["request"]["uid"], **answer}})
server = http.server.ThreadingHTTPServer((sys.argv[1], 8443), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(sys.argv[2] + "/tls.crt", sys.argv[2] + "/tls.key")
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
"#;

/// The Deployment mounts the Secret `tides` if there is one.
pub const OBJECTS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: tides}
spec:
  selector: {matchLabels: {app: tides}}
  template:
    metadata: {labels: {app: tides}}
    spec:
      volumes: [{name: tls, secret: {secretName: tides, optional: true}}]
      containers: [{name: main, image: i, volumeMounts: [{name: tls, mountPath: /tls}]}]
---
apiVersion: v1
kind: Service
metadata: {name: tides}
spec: {selector: {app: tides}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.tides.test}
spec:
  group: tides.test
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: default, name: tides}
";

const SYSTEM: &str = "name: tides\ninstall: [{manifests: all.yaml}]\n";

fn served(routing_delay: &str) -> Project {
    let made = rcgen::generate_simple_self_signed(["tides".to_owned()]).unwrap();
    let process = format!(
        "{{name: p, command: [python3, server.py, $(POD_IP), .], replaces: default/tides, routingDelay: {routing_delay}}}"
    );
    Project::new()
        .file("system.yaml", format!("{SYSTEM}processes: [{process}]"))
        .file("all.yaml", OBJECTS)
        .file("server.py", SERVER)
        .file("tls.crt", made.cert.pem())
        .file("tls.key", made.signing_key.serialize_pem())
        .file("a.case.yaml", "steps: [{run: kubectl get --raw /apis/tides.test/v1}]")
}

#[test]
fn the_first_request_is_answered_though_routing_lags_and_a_dead_backend_is_named() {
    let cluster = exclusive();
    let args = ["a.case.yaml", "--system=.", "--cluster", &cluster.name];
    served("1s").run(&args).exits(0).says("APIServices answered: v1.tides.test");
    // Without its Service nothing can answer, and there is no workload to wait for.
    let alone = served("0s")
        .file("system.yaml", SYSTEM)
        .file("all.yaml", OBJECTS.rsplit("---").next().unwrap());
    let dead = alone.run(&[&args[..], &["--deploy-timeout=1s"]].concat());
    dead.exits(1).says("APIService v1.tides.test: ").never_says("passed ");
}

#[test]
fn one_whose_backend_is_simulated_is_named_and_lets_namespaces_go() {
    let case = "
timeout: 60s
steps:
  - expect: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.tides.test}}
  - run: kubectl create namespace beside-tides && kubectl delete namespace beside-tides
";
    let project = Project::new()
        .file("system.yaml", SYSTEM)
        .file("all.yaml", OBJECTS)
        .file("a.case.yaml", case);
    let outcome = project.run(&["a.case.yaml", "--system=.", "--cluster", &exclusive().name]);
    outcome.exits(0).says("APIService v1.tides.test: its backend is simulated");
}
