groups:
  - name: goodput
    rules:
      - alert: GoodputServerDown
        expr: up{job="goodput"} == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: GoodputProbeFailing
        expr: goodput_probe_success == 0 or up{job="goodput-mesh"} == 0
        for: 15m
        annotations:
          summary: "{{ $labels.source }} cannot test against {{ $labels.target }}"

      - alert: GoodputPathSlow
        expr: >
          goodput_probe_rate_bytes_per_second
            < 0.5 * quantile_over_time(0.5, goodput_probe_rate_bytes_per_second[7d])
        for: 30m
        annotations:
          summary: "{{ $labels.instance }} is below half of its usual rate"
          description: "On {{ $labels.source }}, run: goodput diagnose {{ $labels.target }}"

      - alert: GoodputPathLossy
        expr: goodput_probe_loss_ratio > 0.01
        for: 30m
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanizePercentage }} of its datagrams"

      - alert: GoodputBufferbloat
        expr: goodput_probe_loaded_latency_seconds - goodput_probe_idle_latency_seconds > 0.1
        for: 1h
        annotations:
          summary: "Load adds {{ $value | humanizeDuration }} of latency on {{ $labels.instance }}"
