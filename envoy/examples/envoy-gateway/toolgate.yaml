# toolgate render envoy-gateway toolgate.yaml --layout fused --listener https
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: toolgate
  namespace: default
spec:
  filterOrder:
  - name: envoy.filters.http.rbac
    before: envoy.filters.http.wasm
  - name: envoy.filters.http.local_ratelimit
    before: envoy.filters.http.wasm
  - name: envoy.filters.http.ratelimit
    before: envoy.filters.http.wasm
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment:
        container:
          env:
          - name: TOOLGATE_SECRET
            valueFrom:
              secretKeyRef:
                name: toolgate
                key: TOOLGATE_SECRET
                optional: true
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: toolgate
  namespace: default
spec:
  targetRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: mcp
    sectionName: https
  connection:
    bufferLimit: "16777216"
  http2:
    initialStreamWindowSize: "16777216"
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: HTTPRouteFilter
metadata:
  name: toolgate
  namespace: default
spec:
  directResponse:
    statusCode: 503
    body:
      type: Inline
      inline: "toolgate's filters are not running on this route\n"
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: toolgate-default
  namespace: default
spec:
  parentRefs:
  - name: mcp
    sectionName: https
  hostnames:
  - mcp.example.com
  rules:
  - matches:
    - path:
        type: Exact
        value: /mcp
    - path:
        type: Exact
        value: /.well-known/oauth-protected-resource/mcp
    - path:
        type: Exact
        value: /.well-known/oauth-protected-resource
    filters:
    - type: ExtensionRef
      extensionRef:
        group: gateway.envoyproxy.io
        kind: HTTPRouteFilter
        name: toolgate
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: toolgate-default
  namespace: default
spec:
  targetRefs:
  - group: gateway.networking.k8s.io
    kind: HTTPRoute
    name: toolgate-default
  jwt:
    optional: true
    providers:
    - name: payload
      issuer: https://id.example.com
      extractFrom:
        headers:
        - name: authorization
          valuePrefix: "Bearer "
        - name: authorization
          valuePrefix: "bearer "
      remoteJWKS:
        uri: https://id.example.com/jwks.json
        cacheDuration: 25s
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: toolgate
  namespace: default
spec:
  targetRefs:
  - group: gateway.networking.k8s.io
    kind: HTTPRoute
    name: toolgate-default
  wasm:
  - name: toolgate
    code:
      type: Image
      image:
        url: registry.example.com/toolgate:0.1.0
    failOpen: false
    env:
      hostKeys:
      - TOOLGATE_SECRET
    config:
      auth:
        audience: https://mcp.example.com/mcp
        issuer: https://id.example.com
        jwks:
          url: https://id.example.com/jwks.json
      backends:
        orders:
          url: http://orders.shop.svc.cluster.local:8080
        rates:
          url: https://rates.example.com/v2
      mcp-router:
        tools: "[{\"name\":\"list_orders\",\"description\":\"List orders.\",\"serviceId\":\"orders\",\"path\":\"/orders\"},{\"name\":\"exchange_rates\",\"description\":\"Today's exchange rates.\",\"serviceId\":\"rates\",\"path\":\"/latest\"}]"
      rule:
        endpointRules: "{\"/orders@get\":{\"req-acc\":[\"roles\"],\"permission\":{\"roles\":\"clerk\"}},\"/latest@get\":{\"req-acc\":[\"roles\"],\"permission\":{\"roles\":\"clerk\"}}}"
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: toolgate
  namespace: default
spec:
  targetRef:
    group: gateway.networking.k8s.io
    kind: Gateway
    name: mcp
  type: JSONPatch
  jsonPatches:
  - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
    name: toolgate_orders_c906d314
    operation:
      op: add
      path: ""
      value:
        name: toolgate_orders_c906d314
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
  - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
    name: toolgate_rates_5fd8dd02
    operation:
      op: add
      path: ""
      value:
        name: toolgate_rates_5fd8dd02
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
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: default/mcp/https
    operation:
      op: add
      jsonPath: $..http_filters[?(@.typed_config.config.name == 'toolgate')].typed_config.config
      path: /allow_on_headers_stop_iteration
      value: true
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: default/mcp/https
    operation:
      op: add
      jsonPath: $..http_filters[?(@.typed_config.config.name == 'toolgate')].typed_config.config
      path: /failure_policy
      value: FAIL_RELOAD
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: default/mcp/https
    operation:
      op: add
      jsonPath: $..http_filters[?(@.typed_config.config.name == 'toolgate')].typed_config.config
      path: /reload_config
      value:
        backoff:
          base_interval: 0.010s
  - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
    name: default/mcp/https
    operation:
      op: add
      jsonPath: $.virtual_hosts[*]
      path: /routes/0
      value:
        name: toolgate.dispatch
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
