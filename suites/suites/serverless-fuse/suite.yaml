description: a serverless pod gets a FUSE sidecar for each dataset that it mounts
system: fuse-injector
timeout: 20s
values:
  configuration: fluid-pod-admission-webhook
  webhook: sidecar.fuse.fluid.io
  # What the denial says of a dataset that has no runtime yet.
  notBound: not bound
  # `initContainers` for a system that injects native sidecars.
  sidecars: containers
  # For the cases that need a kubelet. It holds seaworthy, sh and mount.
  image: localhost/seaworthy-reference:dev
  # The names that each runtime's controller gives to what it makes. They are the controller's, not
  # the webhook's: a fixture that copies the webhook's idea of a name cannot show that it is wrong.
  runtimes:
    alluxio: {kind: AlluxioRuntime, daemonSet: -fuse, chart: alluxio, mountType: fuse.alluxio-fuse}
    goosefs: {kind: GooseFSRuntime, daemonSet: -fuse, chart: goosefs, mountType: fuse.goosefs-fuse}
    jindo: {kind: JindoRuntime, daemonSet: -jindofs-fuse, chart: jindofs, mountType: jindo}
    juicefs: {kind: JuiceFSRuntime, daemonSet: -fuse, chart: juicefs, mountType: JuiceFS}
    thin: {kind: ThinRuntime, daemonSet: -fuse, chart: thin, mountType: nfs}
features:
  core:
    inject: a pod that asks for it gets a sidecar for each Alluxio or Jindo dataset, ahead of its users
    preserve: nothing else in the pod changes, and other pods do not change at all
    fail-closed: a pod whose sidecar cannot be made is denied
  extended:
    mount: the app reads through the mount, on nodes that have `values.image`
    goosefs: GooseFS datasets
    juicefs: JuiceFS datasets
    thin: ThinRuntime datasets
    sub-path: a dataset that is a directory of another
    cache-dir: the node's cache directories are mounted only on request
    unprivileged: a sidecar without privileges, on request
    platform: an annotation names the pod's platform, and an unknown one is denied
    long-names: a dataset's name may have 63 characters
    no-wait: the app need not wait for the mount
    app-wait: the app's own postStart hook can wait for the mount
    own-host-path: each pod can have a mount point of its own on the node
    nested: a FUSE container can itself mount a dataset
    usage: the pod is annotated with the datasets that it uses
