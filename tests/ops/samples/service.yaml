server: {port: 9100, mode: standalone}
registry: {storage_type: redis, redis_addr: "cache:6379", scan_interval_seconds: 12}
routing:
  strategy: weighted_score
  weights: {skill_match: 0.6, affinity: 0.15}
  retry_limit: 5
  retry_backoff_ms: 120
context: {carrier_enabled: false, max_snapshot_size_kb: 16, ttl_seconds: 45}
recovery: {fallback_agent_id: night_shift, timeout_ms: 7000}
health: {heartbeat_interval_seconds: 3, suspect_after_missed: 4, dead_after_missed: 6}
tools:
  - name: parcel.track
    description: 查询包裹 (track a parcel)
    side_effect: false
    timeout_ms: 900
    params:
      code: {type: string, desc: the tracking code, maxLength: 12}
      since: {type: string, default: 2026-01-31}
