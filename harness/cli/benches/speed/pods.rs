//! Compares how soon a program is Ready in a pod and as a host process.

use crate::image_support::Image;
use crate::support::{Kept, Project};
use crate::{medians, print};

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: web:1
          command: [httpd, -f, -p, '8080']
          readinessProbe: {tcpSocket: {port: 8080}}
";

/// Measures from the start of the command until its one case runs, on a kept cluster. That includes
/// finding the image in the cache, and installing the Deployment.
pub fn ready() {
    let cluster = Kept::up();
    let system = |rest: &str| format!("{{name: web, install: [{{manifests: web.yaml}}], {rest}}}");
    let host = "processes: [{name: web, replaces: default/web, command: [busybox, httpd, -f, -p, '$(POD_IP):8080']}]";
    let project = Project::new()
        .file("web.yaml", DEPLOYMENT)
        .file("web.tar", Image::busybox("web:1").archive())
        .file("pod.yaml", system("images: [web.tar]"))
        .file("host.yaml", system(host))
        .file("c.case.yaml", "steps: [{run: date +%s%N > began}]");
    let until_ready = |system| {
        let started = std::time::UNIX_EPOCH.elapsed().unwrap();
        let args = ["run", "c.case.yaml", "--system", system, "--cluster", &cluster.name];
        project.seaworthy(&args).exits(0);
        let began = std::fs::read_to_string(project.path("began")).unwrap();
        std::time::Duration::from_nanos(began.trim().parse().unwrap()) - started
    };
    until_ready("pod.yaml");
    let (pod, host) = medians(21, || until_ready("pod.yaml"), || until_ready("host.yaml"));
    print("A pod from a cached image, until the first case", pod, "a host process", host);
}
