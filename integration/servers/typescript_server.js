// The tools of python_server.py, on the official TypeScript server.
import { setTimeout as sleep } from "node:timers/promises";

import { acceptedContent, inputRequired, inputResponse } from "@modelcontextprotocol/server";

import { buildTextResult, reportProgress, serve } from "./serve.js";

/** @type {Map<string, string>} */
const jobs = new Map();

/** @param {string} name */
const buildStringSchema = (name) => ({ type: "object", required: [name], properties: { [name]: { type: "string" } } });

serve({
  echo: { schema: buildStringSchema("message"), run: ({ message }) => buildTextResult(`Echo: ${message}`) },

  fail: { run: () => ({ ...buildTextResult("out of stock"), isError: true }) },

  accounts: {
    run() {
      const items = [
        { id: 1, region: "north", iban: "IBAN-1" },
        { id: 2, region: "south", iban: "IBAN-2" },
      ];
      return { ...buildTextResult(JSON.stringify({ items })), structuredContent: { items } };
    },
  },

  run_job: {
    schema: buildStringSchema("job"),
    async run({ job }, context) {
      jobs.set(job, "running");
      await reportProgress(context, 1, 2);
      while (jobs.get(job) === "running") {
        await sleep(20);
        if (context.mcpReq.signal.aborted) jobs.set(job, "cancelled");
      }
      return buildTextResult(`${job} ${jobs.get(job)}`);
    },
  },

  finish_job: {
    schema: buildStringSchema("job"),
    run({ job }) {
      jobs.set(job, "finished");
      return buildTextResult("ok");
    },
  },

  job_state: { schema: buildStringSchema("job"), run: ({ job }) => buildTextResult(jobs.get(job) ?? "unknown") },

  greet_user: {
    run(_, { mcpReq }) {
      const response = acceptedContent(mcpReq.inputResponses, "user");
      if (response) return buildTextResult(`Hello, ${response.name}`);
      const requestedSchema = /** @type {any} */ (buildStringSchema("name"));
      return inputRequired({ inputRequests: { user: inputRequired.elicit({ message: "Who?", requestedSchema }) } });
    },
  },

  ask_model: {
    run(_, { mcpReq }) {
      const response = inputResponse(mcpReq.inputResponses, "model");
      if (response.kind === "sampling") {
        return buildTextResult(`The model said ${JSON.stringify(response.result.content)}`);
      }
      const model = inputRequired.createMessage({
        messages: [{ role: "user", content: { type: "text", text: "Pick a number" } }],
        maxTokens: 10,
      });
      return inputRequired({ inputRequests: { model } });
    },
  },
});
