- name: nothing-left
  children: {except: "${{ values.keeps }}"}
  count: 0
- request: {quiet: "${{ values.rest }}"}
- name: nothing-left
  children: {except: "${{ values.keeps }}"}
  count: 0
