# What the manager of compose.yaml keeps its nodes at. It notices an edit within seconds.
total: {max_watts: 6}
defaults: {key_file: /run/secrets/admin}
nodes:
  - {name: gate, url: "http://gate:8640", weight: 3, offload: [cloud]}
  - {name: yard, url: "http://yard:8640", offload: [cloud]}
  - {name: cloud, url: "http://cloud:8640", in_total: false, peer_key_file: /run/secrets/detect}
