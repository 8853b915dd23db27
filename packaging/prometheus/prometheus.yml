# A mesh of three hosts, each running:
#   goodput serve --metrics --token-file token --allow-target host-a,host-b,host-c
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: goodput
    static_configs:
      - targets: ["host-a:9579", "host-b:9579", "host-c:9579"]

  - job_name: goodput-mesh
    metrics_path: /probe
    params:
      plan: [default]
    # Each probe fills its path for 3 s. Beyond 5m, queries need last_over_time().
    scrape_interval: 4m
    scrape_timeout: 30s
    authorization:
      credentials_file: token
    # Each group is one source and the hosts that it tests against.
    static_configs:
      - {labels: {source: host-a}, targets: [host-b, host-c]}
      - {labels: {source: host-b}, targets: [host-a, host-c]}
      - {labels: {source: host-c}, targets: [host-a, host-b]}
    relabel_configs:
      - {source_labels: [__address__], target_label: __param_target}
      - {source_labels: [__address__], target_label: target}
      - {source_labels: [source, target], separator: ">", target_label: instance}
      - {source_labels: [source], replacement: "$1:9579", target_label: __address__}
