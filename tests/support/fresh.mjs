// The oracle for synchronous JavaScript steps, with the same input and output as fresh.py.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import util from "node:util";
import vm from "node:vm";

const results = {};
let lines = [];
const print = (...values) => void lines.push(`${util.format(...values)}\n`);
const silent = () => {};
const context = vm.createContext({
  ...{ Buffer, URL, TextEncoder, TextDecoder, structuredClone, process },
  console: { log: print, info: print, warn: silent, error: silent },
  require: createRequire(path.resolve("step.js")),
});
const resultFile = process.argv[2];
for (const { id, source } of JSON.parse(fs.readFileSync(0, "utf8"))) {
  lines = [];
  let error = null;
  try {
    vm.runInContext(source, context, id);
  } catch (thrown) {
    error = String(thrown);
  }
  results[id] = { stdout: lines.join(""), error };
  if (error) break;
}
fs.writeFileSync(resultFile, JSON.stringify(results));
