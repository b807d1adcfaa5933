# The Gateway that toolgate.yaml attaches to. You write this one.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: mcp
  namespace: default
spec:
  gatewayClassName: eg
  # Without this, the rendered filter order and environment are not used.
  infrastructure:
    parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: toolgate}
  listeners:
    - name: https
      hostname: mcp.example.com
      port: 443
      protocol: HTTPS
      tls:
        certificateRefs: [{name: mcp-example-com}]
