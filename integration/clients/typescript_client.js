// The official TypeScript client, driven by typescript.py: it reads JSON commands and writes JSON events, one per line.
// Usage: node typescript_client.js URL legacy|auto [TOKEN]
import { createInterface } from "node:readline";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, negotiationMode, token] = process.argv.slice(2);

/** @param {object} event */
const emitEvent = (event) => console.log(JSON.stringify(event));

const client = new Client(
  { name: "integration", version: "1" },
  { capabilities: { elicitation: {}, sampling: {} }, versionNegotiation: { mode: negotiationMode === "auto" ? "auto" : "legacy" } },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
client.setRequestHandler("sampling/createMessage", () => ({
  model: "mock",
  role: "assistant",
  content: { type: "text", text: "forty-two" },
}));

/** @type {Record<string, string>} */
const headers = token ? { authorization: `Bearer ${token}` } : {};
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
emitEvent({ result: client.getNegotiatedProtocolVersion() });

/** @param {{tool?: string, arguments?: Record<string, unknown>, cancelOnProgress?: boolean}} command */
async function runCommand({ tool, arguments: args, cancelOnProgress }) {
  if (tool === undefined) return client.listTools();
  const abortController = new AbortController();
  /** @type {import("@modelcontextprotocol/client").ProgressCallback} */
  const onprogress = ({ progress }) => (cancelOnProgress ? abortController.abort() : emitEvent({ progress }));
  try {
    return await client.callTool({ name: tool, arguments: args }, { onprogress, signal: abortController.signal, timeout: 30_000 });
  } catch (error) {
    if (abortController.signal.aborted) return null;
    throw error;
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  await runCommand(JSON.parse(line)).then(
    (result) => emitEvent({ result }),
    ({ code, message, data }) => emitEvent({ error: { code, message, data } }),
  );
}
await client.close();
