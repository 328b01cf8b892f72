apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red, hello.sh: "#!/bin/sh\necho hello\n"}
---
apiVersion: v1
kind: Secret
metadata: {name: key}
stringData: {key: opensesame}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80}]}
---
# Each replica serves what it has found out about itself, on the same port.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 65532}
      initContainers:
        - name: prepare
          image: example.test/shop:1
          args: ["echo prepared > /www/order; ln -s /etc /www/out"]
          volumeMounts: &www [{name: www, mountPath: /www}]
        - name: sidecar
          image: example.test/shop:1
          restartPolicy: Always
          args: ["echo sidecar >> /www/order; trap exit TERM; httpd -p 81 -h /www; touch /tmp/up; sleep 600 & wait"]
          startupProbe: {exec: {command: [cat, /tmp/up]}}
          volumeMounts: *www
      containers:
        - name: web
          image: example.test/shop:1
          workingDir: /www
          securityContext: {readOnlyRootFilesystem: true}
          resources: {limits: {cpu: 1500m}}
          env:
            - {name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}
            - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          args:
            - |
              cat > facts <<END
              user=`id -u`:`id -g` home=$HOME pid=$$$$ dir=$PWD image=$FROM_IMAGE colour=$(COLOUR) cpus=$CPUS
              api=$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT web=$WEB_SERVICE_PORT_HTTP
              account=`ls /var/run/secrets/kubernetes.io/serviceaccount | xargs`
              script=`/settings/hello.sh` key=`wc -c < /etc/key` order=`xargs < order`
              sidecar=`wget -qO- localhost:81/order | head -n 1` out=`ls /out | wc -l`
              root=`touch /x 2>/dev/null || echo refused` volume=`touch /settings/x 2>/dev/null || echo refused`
              links=`ls /proc/sys/net/ipv4/conf | xargs`
              END
              hostname > host; ln -sf /settings/colour .; echo 'visits_total 1' > metrics
              echo "serving on $IP"
              trap 'echo "asked to stop, `cat stopping`"; exit' TERM
              httpd -p $IP:80; sleep 600 & wait
          ports: [{name: http, containerPort: 80}]
          readinessProbe: {httpGet: {port: http, path: /host}}
          lifecycle: {preStop: {exec: {command: [sh, -c, echo after the hook > stopping]}}}
          volumeMounts:
            - {name: www, mountPath: /www}
            - {name: www, mountPath: /out, subPath: out}
            - {name: settings, mountPath: /settings}
            - {name: key, mountPath: /etc/key, subPath: key}
        - {name: extra, image: example.test/unlisted:1}
      volumes:
        - {name: www, emptyDir: {}}
        - {name: settings, configMap: {name: settings, defaultMode: 0755}}
        - {name: key, secret: {secretName: key}}
---
# It exits once before it is ready, and its claim outlives its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: example.test/shop:1
          args:
            - |
              echo >> /data/runs; runs=`wc -l < /data/runs`; echo "run $runs of `hostname`"
              test $runs = 1 && exit 7
              exec httpd -f -p 443
          readinessProbe: {tcpSocket: {port: 443}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers:
        - name: agent
          image: example.test/shop:1
          args: ["echo host files: `ls /host | wc -l`; touch /tmp/up; exec sleep 600"]
          readinessProbe: {exec: {command: [cat, /tmp/up]}}
          volumeMounts: [{name: host, mountPath: /host}]
      volumes: [{name: host, hostPath: {path: /etc}}]
---
# It exits whenever its ConfigMap changes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: fickle}
spec:
  selector: {matchLabels: {app: fickle}}
  template:
    metadata: {labels: {app: fickle}}
    spec:
      containers:
        - name: fickle
          image: example.test/shop:1
          args: ["was=`cat /order/word`; echo up; touch /tmp/up; while test \"`cat /order/word`\" = \"$was\"; do sleep 0.1; done; exit 3"]
          readinessProbe: {exec: {command: [cat, /tmp/up]}}
          volumeMounts: [{name: order, mountPath: /order}]
      volumes: [{name: order, configMap: {name: order, optional: true}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: example.test/shop:1
          args: ["test -e /state/tried || { touch /state/tried; exit 1; }; printf done > /dev/termination-log"]
          volumeMounts: [{name: state, mountPath: /state}]
      volumes: [{name: state, emptyDir: {}}]
