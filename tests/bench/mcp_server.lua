-- A session-based MCP server with fixed results. backends.py prepends the `results` table to this script.
local initialize_result = '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}'

function envoy_on_request(handle)
  local body = handle:body(true)
  local message = body:getBytes(0, body:length())
  local id = message:match('"id"%s*:%s*([^,}]+)')
  if not id then
    return handle:respond({[":status"] = "202"}, "")
  end
  local headers = {[":status"] = "200", ["content-type"] = "application/json"}
  local result = results[message:match('"name"%s*:%s*"([^"]+)"')]
  if message:find('"initialize"', 1, true) then
    headers["mcp-session-id"] = "0f8fad5b-d9cb-469f-a165-70867728950e"
    result = initialize_result
  end
  handle:respond(headers, '{"jsonrpc":"2.0","id":' .. id .. ',"result":' .. result .. '}')
end
