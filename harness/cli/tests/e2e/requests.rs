//! `get`, `replace`, JSON patches, subresources, the output of commands, and HTTP requests.

use crate::cases::table;
use crate::clusters::exclusive;
use crate::image_support::Image;

#[test]
fn objects_are_read_replaced_and_patched() {
    let before = "  - {create: {CM, metadata: {name: a, labels: {a: b}}, data: {one: '1', two: '2'}}, as: made}";
    let cases = "
passed-get:
  - {get: {CM, metadata: {name: a}}, where: object.data.one == '1'}
  - {get: {CM, metadata: {labels: {a: b}}}, where: size(objects) == 1}
  - {get: {CM, metadata: {name: b}}, rejected: {code: 404}}
failed-get-differs:
  - {get: {CM, metadata: {name: a}}, where: object.data.one == '2'}
failed-all-of-none:
  - {get: {CM, metadata: {labels: {a: c}}}, where: \"objects.all(it, it.data.one == '1')\"}
passed-none:
  - {get: {CM, metadata: {labels: {a: c}}}, where: size(objects) == 0}
failed-get-missing:
  - {get: {CM, metadata: {name: b}}, where: 'true'}
passed-replace:
  - {replace: {CM, metadata: {name: a}, data: {three: '3'}}, where: \"object.data == {'three': '3'}\"}
  - replace: {CM, metadata: {name: a, resourceVersion: '${{ made.metadata.resourceVersion }}'}}
    rejected: {code: 409}
failed-replace-missing:
  - {replace: {CM, metadata: {name: b}}, where: 'true'}
passed-json:
  - patch: {CM, metadata: {name: a}}
    json: [{op: test, path: /data/one, value: '1'}, {op: move, from: /data/one, path: /data/three}]
    where: \"object.data == {'two': '2', 'three': '1'}\"
failed-json-path-is-no-refusal:
  - {patch: {CM, metadata: {name: a}}, json: [{op: remove, path: /data/none}], rejected: true}
passed-token:
  - create: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
  - create: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
    subresource: token
    where: size(object.status.token) > 0
";
    table(before, cases).run_shared(&["s"]).verdicts_as_named();
}

#[test]
fn a_workload_is_scaled_and_a_budget_refuses_an_eviction() {
    let before = "
  - create:
      DEPLOYMENT
      spec:
        selector: {matchLabels: {app: a}}
        template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
  - {expect: {PODS, status: {phase: Running}}, as: pod}";
    let cases = "
passed-scale:
  - {patch: {APP, spec: {replicas: 2}}, subresource: scale}
  - {get: {APP}, subresource: scale, where: object.kind == 'Scale' && object.spec.replicas == 2}
  - {expect: {PODS}, count: 2}
  - {patch: {APP, spec: {replicas: -1}}, subresource: scale, rejected: {field: spec.replicas}}
passed-evicted:
  - {create: {PODS}, subresource: eviction}
  - absent: {apiVersion: v1, kind: Pod, metadata: {name: '${{ pod.metadata.name }}'}}
passed-protected:
  - create: {BUDGET, spec: {minAvailable: 1, selector: {matchLabels: {app: a}}}}
  - expect: {BUDGET, status: {currentHealthy: 1}}
  - {create: {PODS}, subresource: eviction, rejected: {by: PodDisruptionBudget}}
failed-unprotected:
  - {create: {PODS}, subresource: eviction, rejected: true}
";
    let expand = |text: &str| {
        text.replace(
            "DEPLOYMENT",
            "apiVersion: apps/v1\n      kind: Deployment\n      metadata: {name: a}",
        )
        .replace("APP", "apiVersion: apps/v1, kind: Deployment, metadata: {name: a}")
        .replace("PODS", "apiVersion: v1, kind: Pod, metadata: {labels: {app: a}}")
        .replace("BUDGET", "apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}")
    };
    table(&expand(before), &expand(cases)).run_shared(&["s"]).verdicts_as_named();
    let typo = "typo:\n  - {get: {APP}, subresource: scael, rejected: {code: 404}}";
    table(&expand(before), &expand(typo)).run_shared(&["s"]).exits(2).says("did you mean `scale`?");
}

#[test]
fn a_command_is_judged_by_its_status_and_its_output() {
    let cases = "
passed-output:
  - {run: 'echo out; echo err >&2', where: stdout.trim() == 'out' && stderr.contains('err')}
passed-status:
  - {run: exit 3, exitCode: 3}
  - {run: exit 4, where: exitCode > 3}
failed-output:
  - {run: echo out, where: stdout.contains('other')}
failed-right-output-of-a-failure:
  - {run: 'echo out; exit 1', where: stdout.contains('out')}
failed-succeeds:
  - {run: 'true', exitCode: 1}
failed-no-such-command:
  - {run: kubectll get pods, where: exitCode != 0}
";
    table("", cases).run_shared(&["s"]).verdicts_as_named();
}

const WEB: &str = r#"
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}, {name: closed, port: 81}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: web
          image: example.test/web:1
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          command:
            - sh
            - -c
            - |
              mkdir -p /tmp/cgi-bin; cd /tmp; echo '{"size": 2}' > a.json
              printf '#!/bin/sh\necho; echo $REQUEST_METHOD $CONTENT_TYPE $QUERY_STRING; head -c ${CONTENT_LENGTH:-0}' > cgi-bin/echo
              chmod +x cgi-bin/echo; echo serving; exec httpd -fv -p 8080
"#;

#[test]
fn services_pods_and_processes_answer_requests_and_pods_have_logs() {
    let cases = "
passed-replies:
  - {http: {service: web, namespace: default, port: http, path: /a.json}, where: json.size == 2}
  - {http: {pod: {app: web}, namespace: default, port: 8080, path: none}, code: 404}
  - http: {process: web, port: 8080, path: '/cgi-bin/echo?a=b c', method: POST, body: {a: 1}}
    where: body.startsWith('POST application/json a=b%20c') && body.endsWith('{\"a\":1}')
  - http: {service: web, namespace: default, port: 80, path: /cgi-bin/echo, method: POST, body: text}
    where: body.endsWith('text')
passed-forbidden:
  - {http: {service: web, namespace: default, port: 80}, user: ann, rejected: {by: RBAC}}
failed-reply-differs:
  - {http: {service: web, namespace: default, port: 80, path: /a.json}, where: json.size == 3, timeout: 1s}
failed-not-found:
  - {http: {process: web, port: 8080, path: /none}, where: 'true', timeout: 1s}
failed-missing-service-is-no-404:
  - {http: {service: wbe, namespace: default, port: 80}, code: 404, timeout: 1s}
failed-closed-port-is-no-503:
  - {http: {service: web, namespace: default, port: closed}, code: 503, timeout: 1s}
failed-forbidden-is-no-403:
  - {http: {service: web, namespace: default, port: 80}, user: ann, code: 403, timeout: 1s}
skipped-own-pod:
  - http: {pod: a, port: 80}
passed-log:
  - http: {process: web, port: 8080, path: /a.json}
  - logs: {text: 'response:200', pod: {app: web}, namespace: default, container: web}
failed-other-line:
  - http: {process: web, port: 8080, path: /logged}
    code: 404
  - {logs: {text: 'response:500', pod: {app: web}, namespace: default}, timeout: 1s}
failed-log-from-before-the-case:
  - {logs: {text: serving, pod: {app: web}, namespace: default}, timeout: 1s}
";
    let project = table("", cases)
        .file("system.yaml", "{name: web, install: [{manifests: web.yaml}], images: [web.tar]}")
        .file("web.yaml", WEB)
        .file("web.tar", Image::busybox("example.test/web:1").archive());
    let outcome = project.run(&["s", "--system", ".", "--cluster", &exclusive().name]);
    outcome.verdicts_as_named().says("/web ends:").says("response:404");
}
