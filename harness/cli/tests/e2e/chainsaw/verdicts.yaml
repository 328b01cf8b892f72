# Each test is named after the verdict that Chainsaw gives it. `CM,` stands for a ConfigMap's type.

# Assertion trees.
passed-subset-and-expressions:
  - apply: {file: ../pod.yaml}
  - assert:
      resource:
        apiVersion: v1
        kind: Pod
        metadata: {labels: {app: a}}
        spec:
          (length(containers)): 2
          (containers[?name == 'b']): [{image: b}]
          ~i.containers: {"(name == image && $i < `2`)": true}
          (containers[0])->first: {name: ($first.image)}
          (hostname): null
          (cel; object.containers.all(it, it.image.size() == 1)): true
passed-sorted-statuses:
  - apply: {resource: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: b, image: b}, {name: a, image: a}]}}}
  - assert: {timeout: 30s, resource: {apiVersion: v1, kind: Pod, status: {containerStatuses: [{name: a}, {name: b}]}}}
failed-part-of-a-list:
  - apply: {file: ../pod.yaml}
  - assert: {resource: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a}]}}}
failed-order-of-a-list:
  - apply: {file: ../pod.yaml}
  - assert: {resource: {apiVersion: v1, kind: Pod, spec: {containers: [{name: b}, {name: a}]}}}
failed-one-item-of-each:
  - apply: {file: ../pod.yaml}
  - assert: {resource: {apiVersion: v1, kind: Pod, spec: {~.containers: {name: a}}}}
failed-null-for-an-absent-field:
  - apply: {file: ../pod.yaml}
  - assert: {resource: {apiVersion: v1, kind: Pod, spec: {hostname: null}}}
failed-integer-is-no-literal:
  - apply: {file: ../pod.yaml}
  - assert: {resource: {apiVersion: v1, kind: Pod, spec: {"(activeDeadlineSeconds == `600`)": true}}}
failed-other-label:
  - apply: {file: ../pod.yaml}
  - assert: {resource: {apiVersion: v1, kind: Pod, metadata: {labels: {app: b}}}}
failed-no-object:
  - assert: {resource: {CM, metadata: {name: a}}}
failed-unknown-kind:
  - assert: {resource: {apiVersion: none.example.com/v1, kind: None}}
failed-unknown-binding:
  - assert: {resource: {($nope): null}}
failed-syntax:
  - assert: {resource: {"(a ==)": true}}
failed-missing-file:
  - assert: {file: nope.yaml}
failed-second-document:
  - apply: {file: ../map-1.yaml}
  - assert: {file: ../map-*.yaml}
passed-list-and-glob:
  - apply: {file: ../map-*.yaml}
  - assert: {file: ../map-*.yaml}
passed-later:
  - script: {content: "cp $KUBECONFIG k; (sleep 0.3; kubectl --kubeconfig k -n $NAMESPACE create cm a) >/dev/null 2>&1 &"}
  - assert: {timeout: 1m, resource: {CM, metadata: {name: a}}}
passed-cluster-functions:
  - apply: {resource: {CM, metadata: {name: a}, data: {k: v}}}
  - assert:
      resource:
        (x_k8s_get($client, 'v1', 'ConfigMap', $namespace, 'a').data.k): v
        (x_k8s_exists($client, 'v1', 'ConfigMap', $namespace, 'b')): false
        (x_k8s_list($client, 'v1', 'ConfigMap', $namespace).items[?metadata.name == 'a'] | length(@)): 1
        (x_k8s_resource_exists($client, 'none.example.com/v1', 'None')): false
        (x_k8s_server_version($config).major): "1"

# error
passed-error-differs:
  - apply: {resource: {CM, metadata: {name: a}, data: {k: v}}}
  - error: {resource: {CM, metadata: {name: a}, data: {k: w}}}
  - error: {resource: {CM, metadata: {name: b}}}
failed-error-one-of-two:
  - apply: {file: ../map-*.yaml}
  - error: {resource: {CM, data: {k: b}}}
failed-error-other-type:
  - apply: {resource: {CM, metadata: {name: a}, data: {k: "1"}}}
  - error: {resource: {CM, metadata: {name: a}, data: {k: 2}}}
failed-error-unknown-kind:
  - error: {resource: {apiVersion: none.example.com/v1, kind: None}}
failed-error-broken-expression:
  - apply: {resource: {CM, metadata: {name: a}}}
  - error: {resource: {CM, metadata: {name: a}, (length(data)): 1}}

# Writes.
passed-writes:
  - create: {resource: {CM, metadata: {name: a}, data: {a: "1", b: "1"}}}
  - apply: {resource: {CM, metadata: {name: a}, data: {c: "1"}}}
  - patch: {resource: {CM, metadata: {name: a}, data: {a: null}}}
  - assert: {resource: {CM, metadata: {name: a}, (sort(keys(data))): [b, c]}}
  - update: {resource: {CM, metadata: {name: a}, data: {d: "1"}}}
  - assert: {resource: {CM, metadata: {name: a}, (keys(data)): [d]}}
  - delete: {ref: {CM, name: a}}
  - delete: {ref: {CM, name: a}}
  - apply: {dryRun: true, resource: {CM, metadata: {name: a}}}
  - error: {resource: {CM, metadata: {name: a}}}
passed-apply-after-delete:
  - apply: {resource: {CM, metadata: {name: a}, data: {a: "1"}}}
  - delete: {ref: {CM, name: a}}
  - apply: {resource: {CM, metadata: {name: a}, data: {b: "1"}}}
  - assert: {resource: {CM, metadata: {name: a}, (keys(data)): [b]}}
failed-patch-after-delete:
  - apply: {resource: {CM, metadata: {name: a}}}
  - delete: {ref: {CM, name: a}}
  - patch: {resource: {CM, metadata: {name: a}}, expect: [check: {($error != null): true}]}
passed-subresource:
  - apply: {resource: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: ExternalName, externalName: a}}}
  - patch:
      subresource: status
      resource:
        apiVersion: v1
        kind: Service
        metadata: {name: a}
        status: {conditions: [{type: A, status: "True", reason: A, message: a, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
  - assert: {resource: {apiVersion: v1, kind: Service, status: {conditions: [{type: A}]}}}
passed-delete-by-label:
  - apply: {file: ../map-*.yaml}
  - delete: {ref: {CM, labels: {k: b}}}
  - error: {resource: {CM, metadata: {name: b}}}
  - assert: {resource: {CM, metadata: {name: a}}}
failed-delete-held:
  steps:
  - try:
    - apply: {resource: {CM, metadata: {name: a, finalizers: [example.com/hold]}}}
    - delete: {ref: {CM, name: a}, timeout: 1s}
    finally:
    - script: {content: 'kubectl -n $NAMESPACE patch cm a --type merge -p "{\"metadata\": {\"finalizers\": null}}"'}
failed-create-twice:
  - create: {resource: {CM, metadata: {name: a}}}
  - create: {resource: {CM, metadata: {name: a}}, expect: [check: {($error != null): true}]}
failed-patch-nothing:
  - patch: {resource: {CM, metadata: {name: a}}, expect: [check: {($error != null): true}]}
failed-update-nothing:
  - update: {resource: {CM, metadata: {name: a}}}
failed-unknown-field:
  - create: {resource: {CM, metadata: {name: a}, date: {}}}
failed-no-name:
  - create: {resource: {CM, metadata: {generateName: a}}}
passed-expected-refusal:
  - apply:
      resource: {CM, metadata: {name: A}}
      expect: [check: {"(contains($error, 'RFC 1123'))": true}]
failed-expected-refusal-is-accepted:
  - apply: {timeout: 1s, resource: {CM, metadata: {name: a}}, expect: [check: {($error != null): true}]}
failed-other-refusal:
  - create: {resource: {CM, metadata: {name: A}}, expect: [check: {"(contains($error, 'denied'))": true}]}
failed-expectation-for-another-object:
  - create:
      resource: {CM, metadata: {name: A}}
      expect: [{match: {kind: Pod}, check: {($error != null): true}}]

# Bindings, outputs and templates.
passed-templates:
  bindings: [{name: name, value: "(join('-', [$test.metadata.name, $values.word]))"}, {name: count, value: 2}]
  steps:
  - bindings: [{name: text, value: (to_string($count))}]
    try:
    - create:
        resource: {CM, metadata: {name: ($name)}, data: {k: ($text), at: ($namespace)}}
        outputs: [{name: uid, value: (metadata.uid)}, {name: text, value: other, match: {kind: Pod}}]
    - assert: {resource: {CM, metadata: {name: passed-templates-w, uid: ($uid)}, data: {k: "2", at: ($namespace)}}}
    - assert: {resource: {($text): "2", ($step.id): 1, ($operation.id): 3}}
    - apply:
        resource:
          apiVersion: v1
          kind: Pod
          metadata: {name: p}
          spec: {activeDeadlineSeconds: "($count * `300`)", containers: [{name: a, image: a}]}
    - assert: {resource: {apiVersion: v1, kind: Pod, spec: {activeDeadlineSeconds: 600, terminationGracePeriodSeconds: 1}}}
passed-templating-off:
  - apply: {template: false, resource: {CM, metadata: {name: a}, data: {k: (v)}}}
  - assert: {resource: {CM, metadata: {name: a}, data: {k: \(v)\}}}
failed-output-of-an-earlier-step:
  steps:
  - try: [script: {content: echo, outputs: [{name: out, value: ($stdout)}]}]
  - try: [assert: {resource: {($out != null): true}}]
passed-step-template:
  steps:
  - use: {template: ../make.yaml, with: {bindings: [{name: name, value: given}]}}
  - try: [assert: {resource: {CM, metadata: {name: given}, data: {k: default}}}]
passed-cel:
  compiler: cel
  bindings: [{name: a, value: ("x" + "y")}]
  steps:
  - try: [assert: {resource: {'(bindings.resolve("a").upperAscii())': XY, (jp; $a): xy}}]
passed-namespace-template:
  namespaceTemplate: {metadata: {labels: {own: ($namespace)}}}
  steps:
  - try: [assert: {resource: {apiVersion: v1, kind: Namespace, metadata: {name: ($namespace), labels: {own: ($namespace)}}}}]

# Commands.
passed-commands:
  - command:
      entrypoint: echo
      args: [$A, "${NAMESPACE}", $$A, $UNSET_HERE]
      env: [{name: A, value: a b}]
      check: {($stdout): "(join('', ['a b ', $namespace, ' $A $UNSET_HERE', `\"\\n\"`]))"}
  - script: {content: "false; echo no >&2; exit 3", check: {($error): exit status 3, (trim_space($stderr)): "no"}}
  - script: {content: test -f pod.yaml, workDir: ..}
  - script: {content: "[[ a == a ]]", shell: bash}
  - script: {timeout: 2s, content: "echo early; exec sleep 60", check: {($error): "signal: killed", (trim_space($stdout)): early}}
passed-own-kubeconfig:
  - script: {content: "kubectl config set-context other --cluster chainsaw --user chainsaw && kubectl --context other get ns default"}
  - script: {content: kubectl config unset users.chainsaw}
  - script: {content: "kubectl get ns default && ! kubectl config get-contexts other"}
failed-exit-status:
  - script: {content: exit 1}
failed-check:
  - script: {content: echo a, check: {(trim_space($stdout)): b}}
failed-too-slow:
  - script: {content: exec sleep 60, timeout: 100ms}
failed-variable-is-no-text:
  - script: {content: "true", env: [{name: A, value: 1}]}
passed-kubectl:
  - apply: {file: ../pod.yaml}
  - wait: {apiVersion: v1, kind: Pod, selector: app=a, for: {condition: {name: Ready, value: "true"}}}
  - wait: {apiVersion: v1, kind: Pod, name: p, for: {jsonPath: {path: "{.status.phase}", value: Running}}}
  - wait: {CM, name: a, for: {deletion: {}}}
  - describe: {apiVersion: v1, kind: Pod, showEvents: false}
  - events: {}
failed-wait:
  - apply: {file: ../pod.yaml}
  - wait: {timeout: 1s, apiVersion: v1, kind: Pod, for: {condition: {name: Never}}}
passed-get:
  steps: [finally: [get: {apiVersion: v1, kind: Namespace, name: ($namespace), format: yaml}]]
failed-get:
  steps: [finally: [get: {CM, name: a}]]

# The order of things.
failed-though-it-continues:
  - {continueOnError: true, script: {content: exit 1}}
  - script: {content: "true"}
failed-finally:
  steps: [{try: [script: {content: "true"}], finally: [script: {content: exit 1}]}]
failed-cleanup:
  steps: [{try: [script: {content: "true"}], cleanup: [script: {content: exit 1}]}]
passed-no-catch:
  steps: [{try: [script: {content: "true"}], catch: [script: {content: exit 1}]}]
passed-cleanup-from-the-last-step:
  steps:
  - try: [apply: {resource: {CM, metadata: {name: a}}}]
    cleanup: [script: {content: "! kubectl -n $NAMESPACE get cm a"}]
  - skipDelete: true
    try: [apply: {resource: {CM, metadata: {name: b}}}]
    cleanup: [script: {content: kubectl -n $NAMESPACE get cm a b}]
skipped-by-itself:
  skip: true
  steps: [try: [script: {content: exit 1}]]
skipped-by-name:
  - script: {content: exit 1}
