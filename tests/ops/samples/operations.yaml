rate_limits:
  parcel.track: {qps: 5, burst: 9}
timeouts:
  default_ms: 1500
  parcel.track: 400
channels:
  priority: [chat, mail]
  fallback_allowlist: [notify.send]
retry: {write_max_attempts: 1, base_ms: 80, cap_ms: 900}
routing:
  weights: {affinity: 0.25}
principals:
  shop: {call: ["parcel.*"], tenant: acme}
agents:
  carrier:
    endpoint: http://127.0.0.1:9/track
    skills: [parcel.track, parcel.quote]
    capabilities: [{name: parcel.quote, side_effect: false}]
    credentials: {Authorization: Bearer sample-credential}
    options: {success: {field: code, equals: 0}}
