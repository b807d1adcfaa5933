# An orders API as four MCP tools. Clerks work on their own region's orders and never see bank details;
# managers see everything, and only they can refund.

auth:
  issuer: https://id.example.com
  audience: http://127.0.0.1:8080/mcp
  jwks: {file: jwks.json} # or {url: https://id.example.com/jwks.json}

backends:
  orders: {url: "http://127.0.0.1:9001"}

mcp-router:
  tools:
    - name: list_orders
      description: List orders, optionally only those with one status.
      serviceId: orders
      path: /orders
      inputSchema:
        type: object
        properties:
          status: {type: string, enum: [open, shipped, refunded]}
      toolMetadata:
        safety: {read_only: true, idempotent: true}

    - name: get_order
      description: Fetch one order by its id.
      serviceId: orders
      path: /orders/{id}
      inputSchema:
        type: object
        required: [id]
        properties:
          id: {type: integer, minimum: 1}
      toolMetadata:
        routing:
          parameters: {id: path}
        safety: {read_only: true, idempotent: true}

    - name: create_order
      description: Place an order for a customer.
      serviceId: orders
      method: POST
      path: /orders
      inputSchema:
        type: object
        required: [customer, region, total]
        properties:
          customer: {type: string, minLength: 1}
          region: {type: string, enum: [north, south]}
          total: {type: number, exclusiveMinimum: 0}

    - name: refund_order
      description: Refund an order in full. This cannot be undone.
      serviceId: orders
      method: POST
      path: /orders/{id}/refund
      inputSchema:
        type: object
        required: [id]
        properties:
          id: {type: integer, minimum: 1}
      toolMetadata:
        routing:
          parameters: {id: path}
        safety: {destructive: true}

# A tool with no entry here is hidden and refused.
rule:
  endpointRules:
    /orders@get: &read-orders
      req-acc: [roles]
      res-fil: [rows, columns]
      permission:
        roles: clerk manager
        row:
          role:
            clerk: [{colName: region, operator: "=", colValue: "@region"}] # @region is the token's claim
            manager: "*"
        col:
          role:
            clerk: "!iban"
            manager: "*"

    /orders/{id}@get: *read-orders

    /orders@post:
      req-acc:
        - expression: >
            'manager' in auditInfo.subject_claims.ClaimsMap.roles
            || ('clerk' in auditInfo.subject_claims.ClaimsMap.roles
                && toolArguments.region == auditInfo.subject_claims.ClaimsMap.region)

    /orders/{id}/refund@post:
      req-acc: [roles]
      permission: {roles: manager}
