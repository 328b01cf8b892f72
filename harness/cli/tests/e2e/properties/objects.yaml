# Manifests with what the server drops, defaults, extends or rewrites. A key that ends in `~` is optional.
- {apiVersion: v1, kind: ConfigMap, data: {a: b, empty~: "", dotted.key~: "1.50"}, binaryData~: {bytes: AAEC}, immutable~: false}
- {apiVersion: v1, kind: Secret, type~: "", data~: {a: bGF3LW9uZQ==, b: bGF3LXR3bw==}, stringData~: {b: law-three, c: law-four}}
- {apiVersion: v1, kind: ServiceAccount, secrets~: [], imagePullSecrets~: [{name: pull}], automountServiceAccountToken~: false}
- apiVersion: v1
  kind: Pod
  spec:
    hostNetwork~: false
    nodeName~: ""
    dnsPolicy~: ""
    serviceAccountName~: ""
    nodeSelector~: {}
    securityContext~: {runAsUser: 0, runAsNonRoot: false}
    tolerations~: [{key: a, operator: Exists, effect: NoSchedule}]
    volumes~: [{name: v, emptyDir: {medium~: ""}}, {name: bare}, {name: c, configMap: {name: c, optional: true}}]
    initContainers~: [{name: first, image: i}, {name: second, image: i}]
    containers:
      - name: c
        image: i
        args~: []
        command~: [sh, -c, ""]
        tty~: false
        imagePullPolicy~: ""
        env~: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        ports~: [{containerPort: 80, hostPort~: 0, protocol~: ""}]
        resources~: {limits~: {cpu: 0.5, memory: 1.5Gi}, requests~: {cpu: "0.0001"}}
        readinessProbe~: {httpGet: {port: 80, path~: ""}, initialDelaySeconds~: 0, periodSeconds~: 0}
  status~: {}
- apiVersion: v1
  kind: Service
  spec:
    type~: ""
    clusterIP~: ""
    selector~: {app: a}
    publishNotReadyAddresses~: false
    ports: [{name: a, port: 80, targetPort~: 0, nodePort~: 0}, {name: b, port: 53, protocol: UDP, targetPort~: dns}]
  status~: {loadBalancer: {}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  spec: {accessModes: [ReadWriteOnce], storageClassName~: "", volumeName~: "", resources: {requests: {storage: 1024Mi}}}
- apiVersion: v1
  kind: PersistentVolume
  spec: {accessModes: [ReadOnlyMany], storageClassName~: "", capacity: {storage: 0.5Gi}, csi: {driver: d, volumeHandle: h, readOnly~: false}}
- {apiVersion: v1, kind: ResourceQuota, spec: {hard: {count/queues.other.test: 1000, requests.example.com/gpu~: 2e3}, scopes~: []}}
- {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1000G}, min~: {}}]}}
- {apiVersion: v1, kind: Namespace, spec~: {finalizers~: []}}
- {apiVersion: v1, kind: PodTemplate, template: &pod {metadata: {labels: {app: a}, creationTimestamp~: null}, spec: {containers: [{name: c, image: i, resources~: {}}]}}}
- {apiVersion: v1, kind: ReplicationController, spec: {replicas: 0, selector~: {}, template: *pod}}
- apiVersion: apps/v1
  kind: Deployment
  spec: {replicas: 0, paused~: false, minReadySeconds~: 0, strategy~: {rollingUpdate~: {maxSurge: 0, maxUnavailable: 10%}}, selector: &selector {matchLabels: {app: a}}, template: *pod}
  status~: {}
- apiVersion: apps/v1
  kind: StatefulSet
  spec:
    replicas: 0
    serviceName~: ""
    selector: *selector
    template: *pod
    updateStrategy~: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    volumeClaimTemplates~: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.5Gi}}}}]
- {apiVersion: apps/v1, kind: ReplicaSet, spec: {replicas: 0, minReadySeconds~: 0, selector: *selector, template: *pod}}
- {apiVersion: apps/v1, kind: ControllerRevision, revision: 0, data: {any: [thing, 1, false]}}
- {apiVersion: batch/v1, kind: Job, spec: &job {suspend: true, backoffLimit~: 0, manualSelector~: false, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
- {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 0 1 1 *", suspend: true, concurrencyPolicy~: "", jobTemplate: {metadata~: {}, spec: *job}}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 2, metrics~: [], behavior~: {scaleUp: {}}, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 0, selector~: {}}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, policyTypes~: [], ingress~: [{}, {ports: [{port: 80}]}], egress~: []}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec: {tls~: [], rules: [{host~: "", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: s, port: {number: 80, name~: ""}}}}]}}]}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports~: [{port: 80}], endpoints: [{addresses: [192.0.2.1], conditions~: {ready: false}}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{apiGroups: [""], resources: [pods], verbs: [list, get], resourceNames~: []}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {apiGroup~: "", kind: Role, name: r}
  subjects: [{kind: ServiceAccount, name: s, apiGroup~: ""}, {kind: User, name: u, apiGroup~: ""}]
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 0, globalDefault~: false, description~: ""}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: p, parameters~: {}, allowVolumeExpansion~: false}
- {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {attachRequired~: false, volumeLifecycleModes~: []}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity~: "", leaseTransitions~: 0, renewTime: "2030-01-01T02:00:00.000000+02:00"}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: h, overhead~: {podFixed: {cpu: 0.25}}}
- apiVersion: properties.test/v1
  kind: Queue
  spec:
    strategy~: Strict
    weight~: 0
    ratio~: 2.0
    paused~: null
    note~: null
    owner~: ""
    since~: "2030-01-01T02:00:00+02:00"
    key~: AAEC
    port~: 80
    preemption~: {}
    zones~: [b, a]
    selector~: {}
    flavors~: [{name: a, quota~: 1.5Gi}, {name: b, quota~: 2, protocol~: UDP}]
    steps~: [{run: a}, {run: b, retries: 0}]
    values~: {deep: {list: [1, two, {three: false}], none: null}}
    anything~: [1.5, text]
    template~: {apiVersion: v1, kind: Pod, metadata: {name: p, creationTimestamp~: null, labels~: {}}, spec: {hostPID: false}}
- {apiVersion: properties.test/v1, kind: Blob, spec: {limits~: {cpu: 0.5}, env~: [{name: A, value: ""}], zero~: 0, list~: [], map~: {}}, status~: {phase: Done}}
