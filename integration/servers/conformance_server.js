// The tools that the conformance suite's scenarios call. The suite defines their names and schemas.
import { setTimeout as sleep } from "node:timers/promises";

import { CLIENT_CAPABILITIES_META_KEY, inputRequired, inputResponse } from "@modelcontextprotocol/server";

import { buildTextResult, reportProgress, serve, stateCodec } from "./serve.js";

/**
 * @typedef {import("./serve.js").ToolHandler} ToolHandler
 * @typedef {import("@modelcontextprotocol/server").InputRequests} InputRequests
 */

const string = { type: "string" };
/** @type {(properties: object) => any} */
const buildObjectSchema = (properties) => ({ type: "object", properties });
/** @type {(properties: object, message?: string) => import("@modelcontextprotocol/server").InputRequest} */
const buildElicitation = (properties, message = "Please fill this in") =>
  inputRequired.elicit({ message, requestedSchema: buildObjectSchema(properties) });
const buildSamplingRequest = (prompt = "Say something") =>
  inputRequired.createMessage({ messages: [{ role: "user", content: { type: "text", text: prompt } }], maxTokens: 100 });
/** @type {(...content: any[]) => {run: ToolHandler}} */
const buildConstantTool = (...content) => ({ run: () => ({ content }) });

/**
 * A handler that sends the input requests of each round in turn, and then echoes the last responses.
 * @param {InputRequests[]} rounds
 * @returns {ToolHandler}
 */
const buildInputHandler =
  (...rounds) =>
  async (_, { mcpReq }) => {
    let round = Number(mcpReq.requestState() ?? 0);
    const responses = Object.keys(rounds[round]).map((key) => inputResponse(mcpReq.inputResponses, key));
    if (responses.every(({ kind }) => kind !== "missing")) round += 1;
    if (round === rounds.length) return buildTextResult(`state-ok ${JSON.stringify(responses)}`);
    return inputRequired({ inputRequests: rounds[round], requestState: await stateCodec.mint(round) });
  };

const image = { type: "image", mimeType: "image/png", data: btoa("\x89PNG\r\n\x1a\n") };
const audio = { type: "audio", mimeType: "audio/wav", data: btoa("RIFF\x04\0\0\0WAVE") };
const resource = { type: "resource", resource: { uri: "test://note", mimeType: "text/plain", text: "A note" } };
const userName = buildElicitation({ name: string });
const confirm = buildElicitation({ ok: { type: "boolean" } });
const roots = inputRequired.listRoots();

const choices = ["a", "b"];
const titled = choices.map((choice) => ({ const: choice, title: choice.toUpperCase() }));
const allEnumsElicitation = buildElicitation({
  untitledSingle: { ...string, enum: choices },
  titledSingle: { ...string, oneOf: titled },
  legacyEnum: { ...string, enum: choices, enumNames: ["A", "B"] },
  untitledMulti: { type: "array", items: { ...string, enum: choices } },
  titledMulti: { type: "array", items: { anyOf: titled } },
});
const allDefaultsElicitation = buildElicitation({
  name: { ...string, default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { ...string, enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
});

const allKeywordsSchema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  ...buildObjectSchema({
    name: string,
    address: { $ref: "#/$defs/address" },
    contactMethod: string,
    phone: string,
    email: string,
  }),
  $defs: { address: { $anchor: "addressDef", ...buildObjectSchema({ street: string, city: string }) } },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
};

/** @type {ToolHandler} */
async function logThreeLines(_, { mcpReq }) {
  for (const line of ["started", "working", "done"]) {
    await mcpReq.log("info", line);
    await sleep(50);
  }
  return buildTextResult("logged");
}

serve({
  test_simple_text: buildConstantTool({ type: "text", text: "Plain text" }),
  test_image_content: buildConstantTool(image),
  test_audio_content: buildConstantTool(audio),
  test_embedded_resource: buildConstantTool(resource),
  test_multiple_content_types: buildConstantTool({ type: "text", text: "Three kinds" }, image, resource),
  test_error_handling: { run: () => ({ ...buildTextResult("This tool always fails"), isError: true }) },
  test_tool_with_progress: {
    async run(_, context) {
      for (const progress of [0, 50, 100]) {
        await reportProgress(context, progress, 100);
        await sleep(50);
      }
      return buildTextResult("done");
    },
  },
  test_tool_with_logging: { run: logThreeLines },
  test_logging_tool: { run: logThreeLines },
  json_schema_2020_12_tool: { schema: allKeywordsSchema, run: () => buildTextResult("valid") },
  test_mirrored_header: {
    schema: buildObjectSchema({ region: { ...string, "x-mcp-header": "Region" } }),
    run: ({ region }) => buildTextResult(`region ${region}`),
  },

  test_sampling: {
    schema: buildObjectSchema({ prompt: string }),
    run: (args, context) => buildInputHandler({ model: buildSamplingRequest(args.prompt) })(args, context),
  },
  test_elicitation: {
    schema: buildObjectSchema({ message: string }),
    run(args, context) {
      const user = buildElicitation({ username: string, email: string }, args.message);
      return buildInputHandler({ user })(args, context);
    },
  },
  test_elicitation_sep1034_defaults: { run: buildInputHandler({ user: allDefaultsElicitation }) },
  test_elicitation_sep1330_enums: { run: buildInputHandler({ user: allEnumsElicitation }) },
  test_missing_capability: { run: buildInputHandler({ model: buildSamplingRequest() }) },
  test_streaming_elicitation: { run: buildInputHandler({ confirm }) },

  test_input_required_result_elicitation: { run: buildInputHandler({ user_name: userName }) },
  test_input_required_result_sampling: { run: buildInputHandler({ capital_question: buildSamplingRequest() }) },
  test_input_required_result_list_roots: { run: buildInputHandler({ client_roots: roots }) },
  test_input_required_result_request_state: { run: buildInputHandler({ confirm }) },
  test_input_required_result_tampered_state: { run: buildInputHandler({ confirm }) },
  test_input_required_result_multiple_inputs: {
    run: buildInputHandler({ user_name: userName, greeting: buildSamplingRequest(), client_roots: roots }),
  },
  test_input_required_result_multi_round: {
    run: buildInputHandler({ step1: userName }, { step2: buildElicitation({ color: string }) }),
  },
  test_input_required_result_capabilities: {
    run(args, context) {
      const declared = /** @type {any} */ (context.mcpReq.envelope)?.[CLIENT_CAPABILITIES_META_KEY];
      return buildInputHandler(declared?.elicitation ? { confirm } : { model: buildSamplingRequest() })(args, context);
    },
  },
});
