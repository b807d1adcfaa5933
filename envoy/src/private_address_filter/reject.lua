-- Appended to HEADER, and to the tables PRIVATE_V4 and PRIVATE_V6: ranges of an address's first 16 bits.
-- An address is 192.0.2.1:80 or [2001:db8::1]:80. Anything else is rejected.
local function is_public(address)
  local a, b = address:match("^(%d+)%.(%d+)%.%d+%.%d+:%d+$")
  local group = address:match("^%[(%x+):")
  local head = a and a * 256 + b or group and tonumber(group, 16)
  if not head then return false end
  for _, range in ipairs(a and PRIVATE_V4 or PRIVATE_V6) do
    if head >= range[1] and head <= range[2] then return false end
  end
  return true
end

function envoy_on_request(request)
  local address = request:headers():get(HEADER) or ""
  request:headers():remove(HEADER)
  if not is_public(address) then request:respond({[":status"] = "403"}, "private address") end
end
