# toolgate render envoy toolgate.yaml --layout fused --modules /opt/toolgate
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
static_resources:
  listeners:
  - name: toolgate
    address:
      socket_address:
        address: "127.0.0.1"
        port_value: 8080
    per_connection_buffer_limit_bytes: 16777216
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: toolgate
          generate_request_id: false
          http2_protocol_options:
            initial_stream_window_size: 16777216
          request_headers_timeout: 30s
          access_log:
          - name: envoy.access_loggers.stdout
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
              log_format:
                text_format_source:
                  inline_string: "{\"time\":\"%START_TIME%\",%FILTER_STATE(wasm.toolgate.audit.mcp:PLAIN)%\"status\":%RESPONSE_CODE%,\"durationMs\":%DURATION%,\"cluster\":\"%UPSTREAM_CLUSTER%\",\"attempts\":%UPSTREAM_REQUEST_ATTEMPT_COUNT%,\"flags\":\"%RESPONSE_FLAGS%\"}\n"
                omit_empty_values: true
          route_config:
            name: toolgate
            validate_clusters: false
            request_headers_to_remove:
            - x-envoy-original-path
            virtual_hosts:
            - name: toolgate
              domains:
              - "*"
              routes:
              - name: toolgate.dispatch
                match:
                  prefix: /
                  filter_state:
                  - key: wasm.toolgate.dispatch
                    string_match:
                      exact: "1"
                route:
                  cluster_header: x-toolgate-cluster
                  host_rewrite_header: x-toolgate-host
                  idle_timeout: 0s
                  retry_policy:
                    retry_back_off:
                      base_interval: 0.001s
                      max_interval: 0.001s
                    retry_host_predicate:
                    - name: envoy.retry_host_predicates.previous_hosts
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                    host_selection_retry_max_attempts: 8
                request_headers_to_remove:
                - x-toolgate-cluster
                - x-toolgate-backoff
                - x-toolgate-profile
                - x-toolgate-quota
                - x-toolgate-caller
                - x-toolgate-cost
                request_body_buffer_limit: 16777216
              - name: toolgate.default
                match:
                  path: /mcp
                direct_response:
                  status: 503
                  body:
                    inline_string: "toolgate's filters are not running on this route\n"
                metadata:
                  filter_metadata:
                    toolgate:
                      profile: default
                request_body_buffer_limit: 16777216
              - name: toolgate.default
                match:
                  path: /.well-known/oauth-protected-resource/mcp
                direct_response:
                  status: 503
                  body:
                    inline_string: "toolgate's filters are not running on this route\n"
                metadata:
                  filter_metadata:
                    toolgate:
                      profile: default
                request_body_buffer_limit: 16777216
          http_filters:
          - name: envoy.filters.http.jwt_authn
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
              providers:
                toolgate_0:
                  issuer: https://id.example.com
                  from_headers:
                  - name: authorization
                    value_prefix: "Bearer "
                  - name: authorization
                    value_prefix: "bearer "
                  forward: true
                  payload_in_metadata: payload
                  remote_jwks:
                    http_uri:
                      uri: https://id.example.com/jwks.json
                      cluster: toolgate_jwks_https_id.example.com_443
                      timeout: 5s
                    cache_duration: 25s
                    async_fetch:
                      fast_listener: true
                  failed_status_in_metadata: toolgate_failure
              rules:
              - match:
                  path: /mcp
                requires:
                  requires_any:
                    requirements:
                    - provider_name: toolgate_0
                    - allow_missing_or_failed: {}
          - name: toolgate
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
              config:
                name: toolgate
                allow_on_headers_stop_iteration: true
                failure_policy: FAIL_RELOAD
                reload_config:
                  backoff:
                    base_interval: 0.010s
                vm_config:
                  vm_id: toolgate
                  runtime: envoy.wasm.runtime.v8
                  code:
                    local:
                      filename: /opt/toolgate/toolgate.wasm
                  environment_variables:
                    host_env_keys:
                    - TOOLGATE_SECRET
                  configuration:
                    "@type": type.googleapis.com/google.protobuf.StringValue
                    value: TOOLGATE_SECRET
                configuration:
                  "@type": type.googleapis.com/google.protobuf.StringValue
                  value: "{\"auth\":{\"issuer\":\"https://id.example.com\",\"audience\":\"https://mcp.example.com/mcp\",\"jwks\":{\"url\":\"https://id.example.com/jwks.json\"}},\"backends\":{\"orders\":{\"url\":\"http://orders.shop.svc.cluster.local:8080\"},\"rates\":{\"url\":\"https://rates.example.com/v2\"}},\"mcp-router\":{\"tools\":[{\"name\":\"list_orders\",\"description\":\"List orders.\",\"serviceId\":\"orders\",\"path\":\"/orders\"},{\"name\":\"exchange_rates\",\"description\":\"Today's exchange rates.\",\"serviceId\":\"rates\",\"path\":\"/latest\"}]},\"rule\":{\"endpointRules\":{\"/orders@get\":{\"req-acc\":[\"roles\"],\"permission\":{\"roles\":\"clerk\"}},\"/latest@get\":{\"req-acc\":[\"roles\"],\"permission\":{\"roles\":\"clerk\"}}}}}"
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              dynamic_stats: false
              suppress_envoy_headers: true
  clusters:
  - name: toolgate_jwks_https_id.example.com_443
    type: STRICT_DNS
    connect_timeout: 5s
    load_assignment:
      cluster_name: toolgate_jwks_https_id.example.com_443
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: id.example.com
                port_value: 443
    circuit_breakers:
      thresholds:
      - max_pending_requests: 1024
        max_requests: 1024
        max_retries: 1024
        max_connections: 4294967295
    dns_lookup_family: V4_PREFERRED
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        sni: id.example.com
        common_tls_context:
          tls_params:
            tls_maximum_protocol_version: TLSv1_3
          alpn_protocols:
          - http/1.1
          validation_context:
            trusted_ca:
              filename: /etc/ssl/certs/ca-certificates.crt
            match_typed_subject_alt_names:
            - san_type: DNS
              matcher:
                exact: id.example.com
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
  - name: toolgate_orders_c906d314
    type: STRICT_DNS
    connect_timeout: 5s
    load_assignment:
      cluster_name: toolgate_orders_c906d314
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: orders.shop.svc.cluster.local
                port_value: 8080
    circuit_breakers:
      thresholds:
      - max_pending_requests: 1024
        max_requests: 1024
        max_retries: 1024
        max_connections: 4294967295
    dns_lookup_family: V4_PREFERRED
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
  - name: toolgate_rates_5fd8dd02
    type: STRICT_DNS
    connect_timeout: 5s
    load_assignment:
      cluster_name: toolgate_rates_5fd8dd02
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: rates.example.com
                port_value: 443
    circuit_breakers:
      thresholds:
      - max_pending_requests: 1024
        max_requests: 1024
        max_retries: 1024
        max_connections: 4294967295
    dns_lookup_family: V4_PREFERRED
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        sni: rates.example.com
        common_tls_context:
          tls_params:
            tls_maximum_protocol_version: TLSv1_3
          alpn_protocols:
          - http/1.1
          validation_context:
            trusted_ca:
              filename: /etc/ssl/certs/ca-certificates.crt
            match_typed_subject_alt_names:
            - san_type: DNS
              matcher:
                exact: rates.example.com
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
