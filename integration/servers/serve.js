// Serves a set of tools to clients of all protocol versions on 127.0.0.1:$PORT, with the official server package.
import { randomBytes, randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  createRequestStateCodec,
  fromJsonSchema,
  isLegacyRequest,
  McpServer,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";

/**
 * @typedef {import("@modelcontextprotocol/server").ServerContext} Context
 * @typedef {import("@modelcontextprotocol/server").CallToolResult} Result
 * @typedef {import("@modelcontextprotocol/server").InputRequiredResult} InputRequired
 * @typedef {(args: any, context: Context) => Result | InputRequired | Promise<Result | InputRequired>} ToolHandler
 * @typedef {Record<string, {schema?: any, run: ToolHandler}>} Tools
 */

export const stateCodec = createRequestStateCodec({ key: randomBytes(32) });

/** @type {(text: string) => Result} */
export const buildTextResult = (text) => ({ content: [{ type: "text", text }] });

/** @type {(context: Context, progress: number, total: number) => Promise<void>} */
export async function reportProgress({ mcpReq }, progress, total) {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken !== undefined) {
    await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total } });
  }
}

/** @param {Tools} tools */
function buildServer(tools) {
  const options = { capabilities: { logging: {} }, requestState: { verify: stateCodec.verify } };
  const server = new McpServer({ name: "fixture", version: "1" }, options);
  for (const [name, { schema = { type: "object" }, run }] of Object.entries(tools)) {
    server.registerTool(name, { description: name.replaceAll("_", " "), inputSchema: fromJsonSchema(schema) }, run);
  }
  return server;
}

/**
 * Each session-based client gets a session: the package's sessionless fallback supports neither server requests
 * nor cancellation.
 * @param {Tools} tools
 */
export function serve(tools) {
  const statelessHandler = createMcpHandler(() => buildServer(tools));
  /** @type {Map<string, WebStandardStreamableHTTPServerTransport>} */
  const sessions = new Map();

  /** @param {Request} request */
  async function handleSessionRequest(request) {
    const id = request.headers.get("mcp-session-id");
    if (id !== null) {
      return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
    }
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (sessionId) => void sessions.set(sessionId, transport),
      onsessionclosed: (sessionId) => void sessions.delete(sessionId),
    });
    await buildServer(tools).connect(transport);
    return transport.handleRequest(request);
  }

  const handle = toNodeHandler({
    fetch: async (request) =>
      (await isLegacyRequest(request)) ? handleSessionRequest(request) : statelessHandler.fetch(request),
  });
  createServer(handle).listen(Number(process.env.PORT), "127.0.0.1");
}
