rows:
  - {name: kubelet, need: kubelet}
  - {name: device, need: fuse-device}
  - {name: feature, need: feature/unclaimed}
needs: ["${{ row.need }}"]
steps:
  - run: "false"
