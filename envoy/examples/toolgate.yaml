# One service inside the cluster and one outside it, behind an identity provider's tokens.

auth:
  issuer: https://id.example.com
  audience: https://mcp.example.com/mcp
  jwks: {url: "https://id.example.com/jwks.json"}

backends:
  orders: {url: "http://orders.shop.svc.cluster.local:8080"}
  rates: {url: "https://rates.example.com/v2"}

mcp-router:
  tools:
    - name: list_orders
      description: List orders.
      serviceId: orders
      path: /orders
    - name: exchange_rates
      description: Today's exchange rates.
      serviceId: rates
      path: /latest

rule:
  endpointRules:
    /orders@get: {req-acc: [roles], permission: {roles: clerk}}
    /latest@get: {req-acc: [roles], permission: {roles: clerk}}
