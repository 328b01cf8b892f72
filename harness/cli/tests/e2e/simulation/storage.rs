//! The default storage class, and how it gives way to what a user brings.

use super::with_cases;
use crate::support::Project;

const LIFE: &str = r#"
steps:
  - create: {CLAIM, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - expect: {CLAIM, spec: {storageClassName: simulated}, status: {phase: Pending}}
  - create: {POD, metadata: {name: p}, spec: {IMAGE, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}
  - expect: {POD, status: {phase: Running}}
  - expect: {CLAIM, status: {phase: Bound, capacity: {storage: 1Gi}}}
    as: claim
  - patch: {CLAIM, metadata: {name: data}, spec: {resources: {requests: {storage: 2Gi}}}}
  - expect: {CLAIM, status: {capacity: {storage: 2Gi}}}
  - expect: {apiVersion: v1, kind: PersistentVolume, metadata: {name: "${{ claim.spec.volumeName }}"}, spec: {capacity: {storage: 2Gi}}}
  - delete: {POD, metadata: {name: p}}
  - delete: {CLAIM, metadata: {name: data}}
  - absent: {apiVersion: v1, kind: PersistentVolume, metadata: {name: "${{ claim.spec.volumeName }}"}}
"#;

/// The claim comes first, so that it has the default class before there is a volume for it.
const CLASSLESS: &str = r#"
rows: [{name: named, volume: named}, {name: matched, volume: ""}]
alone: true
steps:
  - create: {CLAIM, metadata: {name: data}, spec: {volumeName: "${{ row.volume }}", accessModes: [ReadWriteMany], resources: {requests: {storage: 2Gi}}}}
  - create:
      - {apiVersion: v1, kind: PersistentVolume, metadata: {name: small}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
      - {apiVersion: v1, kind: PersistentVolume, metadata: {name: "${{ row.name }}"}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 2Gi}, hostPath: {path: /a}}}
  - expect: {CLAIM, spec: {volumeName: "${{ row.name }}"}, status: {phase: Bound}}
"#;

/// Its class is named so that it would lose a tie. The API server's cache may lag behind a new class.
const OWN_DEFAULT: &str = r#"
alone: true
steps:
  - create: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: yours, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: none}
  - expect: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
    count: 1
  - create: {CLAIM, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - expect: {CLAIM, spec: {storageClassName: yours}, status: {phase: Pending}}
  - delete: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: yours}}
  - expect: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: simulated, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
"#;

#[test]
fn claims_are_bound_and_expanded_unless_the_user_has_storage_of_their_own() {
    let cases = [("life", LIFE), ("classless", CLASSLESS), ("own-default", OWN_DEFAULT)];
    let outcome = with_cases(Project::new(), &cases).run(&["s"]);
    assert_eq!(outcome.exits(0).with_verdict("passed").len(), 4);
}
