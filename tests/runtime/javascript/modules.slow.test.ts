import { expect, test } from "vitest";
import { writeFiles } from "../../support/promise.js";
import { outputs, ran } from "./support.js";

const manifest = (fields: object = {}) => JSON.stringify({ version: "1.0.0", ...fields });

test("imports of Node's modules are restored without executing their step", async () => {
  const { reopen } = await ran({
    load: "import os, { EOL } from 'os'; import * as path from 'node:path'; const { inspect } = await import('util');",
  });
  const session = await reopen();
  await session.addStep("use", "console.log(os === require('os'), EOL.length, path.extname('a.b'), inspect([1]));");
  expect((await session.run()).executed).toEqual(["use"]);
  expect(outputs(session).use).toBe("true 1 .b [ 1 ]\n");
});

test("an ES module has live bindings, is rewound, and follows the files that it imports", async () => {
  const files = {
    "counter.mjs": "import step from './step.js';\nexport let count = 0;\nexport const up = () => (count += step);",
    "step.js": "import data from './data.json' with { type: 'json' };\nexport default data.step;",
    "data.json": '{ "step": 1 }',
  };
  const show = "console.log(count, (await import('./counter.mjs')).count);";
  const { session } = await ran({ load: "import { count, up } from './counter.mjs';", up: "up();", show }, { files });
  expect(outputs(session).show).toBe("1 1\n");
  await session.editStep("up", "up(); up();");
  await session.run();
  expect(outputs(session).show).toBe("2 2\n");
  writeFiles(session.info.workspace, { "data.json": '{ "step": 10 }' });
  await session.run();
  expect(outputs(session).show).toBe("20 20\n");
  expect(await session.get("count")).toBe(20);
});

test("import and require share a CommonJS module, and a missing one is found once it is there", async () => {
  const load = "import shared, { list } from './shared.cjs'; console.log(shared === require('./shared.cjs'), list);";
  const { session } = await ran({ load });
  expect(session.getStep("load").error?.message).toContain("Cannot find module './shared.cjs'");
  writeFiles(session.info.workspace, { "shared.cjs": "exports.list = [1];" });
  await session.run();
  expect(outputs(session).load).toBe("true [ 1 ]\n");
});

test("an ES module given to require is loaded anew when it changes", async () => {
  const files = { "rate.mjs": "export const rate = 1;" };
  const { session } = await ran({ show: "console.log(require('./rate.mjs').rate);" }, { files });
  writeFiles(session.info.workspace, { "rate.mjs": "export const rate = 2;" });
  await session.run();
  expect(outputs(session).show).toBe("2\n");
});

test("packages are resolved by their exports, and their state is replayed", async () => {
  const files = {
    "node_modules/@ids/next/package.json": manifest({ type: "module", exports: { import: "./main.js" } }),
    "node_modules/@ids/next/main.js": "let n = 0;\nexport default () => ++n;",
  };
  const { session } = await ran({ load: "import next from '@ids/next';", use: "console.log(next());" }, { files });
  await session.editStep("use", "console.log(-next());");
  expect((await session.run()).replayed).toEqual(["load"]);
  expect(outputs(session).use).toBe("-1\n");
  expect(await session.packages()).toEqual([{ name: "@ids/next", version: "1.0.0" }]);
});

test.each([
  ["CommonJS", "const { twice } = require('maths');", {}, "exports.twice ="],
  ["ES", "import { twice } from 'maths';", { type: "module" }, "export const twice ="],
])("a stateless package (%s) needs no replay, and an upgrade is noticed", async (_, load, fields, head) => {
  const install = (version: string, factor: number) => ({
    "node_modules/maths/package.json": manifest({ ...fields, version, main: "index.js" }),
    "node_modules/maths/index.js": `const factor = ${factor};\n${head} (n) => n * factor;`,
  });
  const options = { files: install("1.0.0", 2), statelessPackages: ["maths"] };
  const session = await (await ran({ load, use: "console.log(twice(1));" }, options)).reopen();
  await session.editStep("use", "console.log(twice(2));");
  expect((await session.run()).executed).toEqual(["use"]);
  expect(outputs(session).use).toBe("4\n");
  writeFiles(session.info.workspace, install("2.0.0", 3));
  await session.run();
  expect(outputs(session).use).toBe("6\n");
});
