# toolgate render istio toolgate.yaml --namespace istio-system
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata:
  name: toolgate
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  jwtRules:
  - issuer: https://id.example.com
    fromHeaders:
    - name: authorization
      prefix: "Bearer "
    - name: authorization
      prefix: "bearer "
    forwardOriginalToken: true
    jwksUri: https://id.example.com/jwks.json
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: toolgate-dispatch-header
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  action: DENY
  rules:
  - when:
    - key: request.headers[x-toolgate-cluster]
      values:
      - "*"
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: toolgate-rates-example-com-443
  namespace: istio-system
spec:
  hosts:
  - rates.example.com
  exportTo:
  - '.'
  location: MESH_EXTERNAL
  resolution: DNS
  ports:
  - number: 443
    name: http
    protocol: HTTP
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  name: toolgate-rates-example-com
  namespace: istio-system
spec:
  host: rates.example.com
  exportTo:
  - '.'
  trafficPolicy:
    portLevelSettings:
    - port:
        number: 443
      tls:
        mode: SIMPLE
        sni: rates.example.com
        subjectAltNames:
        - rates.example.com
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: toolgate-mcp-example-com
  namespace: istio-system
spec:
  hosts:
  - mcp.example.com
  gateways:
  - mcp
  http:
  - name: toolgate.dispatch
    match:
    - headers:
        x-toolgate-cluster:
          exact: outbound|443||rates.example.com
        x-toolgate-host:
          exact: rates.example.com
    route:
    - destination:
        host: rates.example.com
        port:
          number: 443
    rewrite:
      authority: rates.example.com
    headers:
      request:
        remove:
        - x-toolgate-cluster
        - x-toolgate-host
        - x-toolgate-backoff
        - x-toolgate-profile
        - x-toolgate-quota
        - x-toolgate-caller
        - x-toolgate-cost
    retries:
      attempts: 0
  - name: toolgate.dispatch
    match:
    - headers:
        x-toolgate-cluster:
          exact: outbound|8080||orders.shop.svc.cluster.local
        x-toolgate-host:
          exact: orders.shop.svc.cluster.local:8080
    route:
    - destination:
        host: orders.shop.svc.cluster.local
        port:
          number: 8080
    rewrite:
      authority: orders.shop.svc.cluster.local:8080
    headers:
      request:
        remove:
        - x-toolgate-cluster
        - x-toolgate-host
        - x-toolgate-backoff
        - x-toolgate-profile
        - x-toolgate-quota
        - x-toolgate-caller
        - x-toolgate-cost
    retries:
      attempts: 0
  - name: toolgate.default
    match:
    - uri:
        exact: /mcp
    - uri:
        exact: /.well-known/oauth-protected-resource/mcp
    directResponse:
      status: 503
      body:
        string: "toolgate's filters are not running on this route\n"
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata:
  name: toolgate-reader
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  phase: STATS
  priority: 2
  url: oci://registry.example.com/toolgate:0.1.0
  failStrategy: FAIL_RELOAD
  vmConfig:
    env:
    - name: TOOLGATE_SECRET
      valueFrom: HOST
  pluginConfig:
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
    profiles:
      default:
        match:
          hosts:
          - mcp.example.com
        mcp-router:
          tools: "[{\"name\":\"list_orders\",\"description\":\"List orders.\",\"serviceId\":\"orders\",\"path\":\"/orders\"},{\"name\":\"exchange_rates\",\"description\":\"Today's exchange rates.\",\"serviceId\":\"rates\",\"path\":\"/latest\"}]"
        rule:
          endpointRules: "{\"/orders@get\":{\"req-acc\":[\"roles\"],\"permission\":{\"roles\":\"clerk\"}},\"/latest@get\":{\"req-acc\":[\"roles\"],\"permission\":{\"roles\":\"clerk\"}}}"
    targets:
      urlTemplate: outbound|{port}||{host}
    pair: reader
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata:
  name: toolgate-holder
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  phase: STATS
  priority: 1
  url: oci://registry.example.com/toolgate:0.1.0
  failStrategy: FAIL_RELOAD
  vmConfig:
    env:
    - name: TOOLGATE_SECRET
      valueFrom: HOST
  pluginConfig:
    pair: holder
