# toolgate render envoy --xds https://xds.example.com:18000 --xds-ca /etc/toolgate/ca.pem --xds-cert /etc/toolgate/proxy.pem --xds-key /etc/toolgate/proxy.key
stats_config:
  stats_tags:
  - tag_name: profile
    regex: ^wasmcustom\.(?:.*;\.;)?(profile=\.=(.*?);\.;)
  - tag_name: tool
    regex: ^wasmcustom\.(?:.*;\.;)?(tool=\.=(.*?);\.;)
  - tag_name: method
    regex: ^wasmcustom\.(?:.*;\.;)?(method=\.=(.*?);\.;)
  - tag_name: outcome
    regex: ^wasmcustom\.(?:.*;\.;)?(outcome=\.=(.*?);\.;)
  - tag_name: result
    regex: ^wasmcustom\.(?:.*;\.;)?(result=\.=(.*?);\.;)
  - tag_name: filter
    regex: ^wasmcustom\.(?:.*;\.;)?(filter=\.=(.*?);\.;)
node:
  id: toolgate
  cluster: toolgate
dynamic_resources:
  ads_config:
    api_type: GRPC
    transport_api_version: V3
    set_node_on_first_message_only: true
    grpc_services:
    - envoy_grpc:
        cluster_name: toolgate_xds
        retry_policy:
          retry_back_off:
            base_interval: 0.250s
            max_interval: 2s
  cds_config:
    ads: {}
    resource_api_version: V3
    initial_fetch_timeout: 0s
  lds_config:
    ads: {}
    resource_api_version: V3
    initial_fetch_timeout: 0s
static_resources:
  clusters:
  - name: toolgate_xds
    type: STRICT_DNS
    connect_timeout: 5s
    load_assignment:
      cluster_name: toolgate_xds
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: xds.example.com
                port_value: 18000
    circuit_breakers:
      thresholds:
      - max_pending_requests: 1024
        max_requests: 1024
        max_retries: 1024
        max_connections: 4294967295
    dns_lookup_family: V4_PREFERRED
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options: {}
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        sni: xds.example.com
        common_tls_context:
          tls_params:
            tls_maximum_protocol_version: TLSv1_3
          alpn_protocols:
          - h2
          validation_context:
            trusted_ca:
              filename: /etc/toolgate/ca.pem
            match_typed_subject_alt_names:
            - san_type: DNS
              matcher:
                exact: xds.example.com
          tls_certificates:
          - certificate_chain:
              filename: /etc/toolgate/proxy.pem
            private_key:
              filename: /etc/toolgate/proxy.key
    outlier_detection:
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 3
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      enforcing_local_origin_success_rate: 0
      interval: 2s
      base_ejection_time: 10s
      max_ejection_time: 30s
      max_ejection_percent: 50
    upstream_connection_options:
      tcp_keepalive:
        keepalive_time: 30
        keepalive_interval: 10
        keepalive_probes: 3
