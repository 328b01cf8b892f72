#!/usr/bin/env bash
# What takes too long for CI, on a kept kind cluster: ci/kind-measure.sh CLUSTER gate|health|speed
# It needs kubectl on PATH, and `speed` needs kind.
set -euo pipefail
cd "$(dirname "$0")/.."
cluster=$1
seaworthy=${CARGO_TARGET_DIR:-target}/debug/seaworthy
KUBECONFIG=$("$seaworthy" up --name "$cluster" --provider kind)
export KUBECONFIG
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# How often the first write after a deploy fails: behind our gate, and behind "Deployment available".
gate() {
  local deploys=${DEPLOYS:-20} ours=0 theirs=0 system=fixtures/systems/queue-admission
  local manifests=(-f "$system/crds.yaml" -f "$system/manager.yaml")
  for _ in $(seq "$deploys"); do
    "$seaworthy" run webhook-readiness --cluster "$cluster" --filter first-write/job || ours=$((ours + 1))
  done
  for _ in $(seq "$deploys"); do
    kubectl apply --server-side "${manifests[@]}"
    kubectl wait --for=condition=Available --timeout=2m --namespace kueue-system deployment/manager
    kubectl create --dry-run=server -f - <<'END' || theirs=$((theirs + 1))
apiVersion: batch/v1
kind: Job
metadata: {name: first, labels: {kueue.x-k8s.io/queue-name: main}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: work, image: localhost/unused}]}}}
END
    kubectl delete "${manifests[@]}"
  done
  echo "first writes that failed in $deploys deploys: $ours behind the gate, $theirs behind Available"
  ((ours == 0))
}

# A wrong etcd probe shows only after some four minutes.
health() {
  cat >"$scratch/health.case.yaml" <<'END'
invariants:
  - always: {apiVersion: v1, kind: Pod, metadata: {namespace: kube-system}}
    where: object.?status.?containerStatuses.orValue([]).all(it, it.restartCount == 0)
steps:
  - expect: {apiVersion: v1, kind: Node, status: {conditions: [{type: Ready, status: "True"}]}}
    all: true
    for: 11m
END
  "$seaworthy" run "$scratch/health.case.yaml" --cluster "$cluster"
}

# Milliseconds from a command to its first case, beside kind alone with the same image and configuration.
speed() {
  local image start bare cold kept name=seaworthy-baseline-$$
  image=$("$seaworthy" node-image)
  echo "steps: [{run: 'date +%s%3N > began'}]" >"$scratch/first.case.yaml"
  first_case() {
    start=$(date +%s%3N)
    "$seaworthy" run "$scratch/first.case.yaml" "$@" >&2
    echo $(($(<"$scratch/began") - start))
  }
  kept=$(first_case --cluster "$cluster")
  cold=$(first_case --provider kind --node-image "$image")
  local config=${KUBECONFIG%/*}/kind.yaml
  KUBECONFIG=$scratch/kubeconfig
  # shellcheck disable=SC2064 # The name is local, so it is filled in now.
  trap "kind delete cluster --name $name; rm -rf \"\$scratch\"" EXIT
  start=$(date +%s%3N)
  kind create cluster --name "$name" --image "$image" --config "$config"
  kubectl wait --for=condition=Ready --timeout=5m nodes --all
  bare=$(($(date +%s%3N) - start))
  echo "kind and a ready node: $bare ms; ours: $((100 * cold / bare))% from cold, $((100 * kept / bare))% kept"
}

case $2 in
gate) gate ;;
health) health ;;
speed) speed ;;
*) echo "expected gate, health or speed" >&2 && exit 2 ;;
esac
