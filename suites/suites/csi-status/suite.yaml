description: a scheduler follows the CSI drivers and volume limits that each node reports
system: scheduler
timeout: 60s
values:
  schedulerName: default-scheduler
  podGroups: false           # each pod needs a Volcano PodGroup
  fullMessage: node(s) exceed max volume count
  noDriverMessage: is not ready
  countsAttachments: false   # a VolumeAttachment that no pod uses takes a place
  readsNodeLimit: false      # the Node's `attachable-volumes-csi-*` is a limit too
features:
  core:
    volume-limits: a node takes as many volumes of a driver as its CSINode allows now
  extended:
    driver-required: a driver that is missing, has been removed or has no count takes no new pod
    driver-optional: a driver that is missing, has been removed or has no count sets no limit
