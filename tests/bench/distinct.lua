-- wrk script. Arguments: a request with the word VALUE in it, a file of values to substitute, one per line, and
-- text that every response must contain. Exits with status 3 after one response for each value.
local before, after, expected
local values, sent, response_count = {}, 0, 0

function init(args)
  before, after = args[1]:match("^(.-)VALUE(.*)$")
  for line in io.lines(args[2]) do values[#values + 1] = line end
  expected = args[3]
end

function request()
  sent = sent % #values + 1
  return before .. values[sent] .. after
end

function response(status, _, body)
  if not body:find(expected, 1, true) then
    io.stderr:write(status, " ", body:sub(1, 500))
    os.exit(1)
  end
  response_count = response_count + 1
  if response_count == #values then os.exit(3) end
end
