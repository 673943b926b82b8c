prometheus: {url: "http://prometheus.invalid"}
grafana: {url: "http://grafana.invalid", token: unused}
defaults: {step: 10m}
watches:
  - {name: traffic, query: traffic, detectors: [seasonal, {type: donut, window: 32, hidden: 16, mcmc: 10}]}
  - {name: forest, query: queue, detectors: [{type: rrcf, trees: 4, tree_size: 32}]}
  - {name: hosts, queries: {cpu: cpu, memory: memory, requests: requests}}
