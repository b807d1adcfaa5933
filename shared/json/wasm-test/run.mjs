// Runs each `test_*` export of a wasm module as one test. Usage: node run.mjs MODULE.wasm

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { argv } from "node:process";
import { test } from "node:test";

const wasmModule = await WebAssembly.compile(await readFile(argv[2]));
const testNames = WebAssembly.Module.exports(wasmModule)
  .map(({ name }) => name)
  .filter((name) => name.startsWith("test_"));
assert.notEqual(testNames.length, 0, `${argv[2]} exports no test_* function`);

for (const name of testNames) {
  // A panic leaves an instance unusable, so each test gets its own.
  test(name, () => {
    const runner = {
      report_panic(pointer, length) {
        throw new Error(new TextDecoder().decode(new Uint8Array(exports.memory.buffer, pointer, length)));
      },
    };
    const { exports } = new WebAssembly.Instance(wasmModule, { runner });
    exports.install_panic_hook();
    exports[name]();
  });
}
