steps:
  - run: echo 'handled_total{by="agent"} 2' >new && mv new metrics
  - metrics: handled_total
  - metrics: {name: handled_total, labels: {by: agent}, process: agent}
    where: increase == 2 && value == 2
