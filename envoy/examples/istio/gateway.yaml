# The Gateway that toolgate.yaml's VirtualService binds to. You write this one.
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  name: mcp
  namespace: istio-system
spec:
  selector:
    istio: ingressgateway
  servers:
    - hosts: [mcp.example.com]
      port: {number: 443, name: https-mcp, protocol: HTTPS}
      tls: {mode: SIMPLE, credentialName: mcp-example-com}
