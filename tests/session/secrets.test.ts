import fs from "node:fs";
import { expect, test } from "vitest";
import { cpython, filesBelow, folders, open, read, run } from "./support.js";

const SECRET = "sk-7f3a9c1e5b2d4086";
const holders = (folder: string) =>
  filesBelow(folder).filter((file) =>
    (["utf8", "utf16le"] as const).some((as) => fs.readFileSync(file).includes(SECRET, 0, as)),
  );

test("a secret in env reaches the state folder by no variable, output, error or file", async (context) => {
  const options = { ...cpython(context), ...folders(), env: { KEY: SECRET } };
  let session = await open(options, {
    first: "n = 1",
    take: "import os\nkey = os.environ['KEY']\nlarge = key * 9999",
    show: "print(key)\n{key: key}",
    file: "open('f', 'w').write(key)",
    append: "open('f', 'a').write('!')",
    fails: "open('g', 'w').write('key=' + key)\nraise ValueError(key)",
    dies: "open('f', 'a').write('?')\nos._exit(1)",
  });
  const { displacedFiles, failed } = await session.run();
  expect(failed).toEqual(["fails", "dies"]);
  expect(fs.readFileSync(displacedFiles[0]?.trash as string, "utf8")).toBe("key=$KEY");
  expect(read(session, "f")).toBe(`${SECRET}!`);
  await session.editStep("first", "n = 2");
  await session.run();
  expect(read(session, "f")).toBe(`${SECRET}!`);
  await session.close();
  expect(holders(options.stateDir)).toEqual([]);

  session = await open(options);
  expect(session.getStep("show")).toMatchObject({ stdout: `${SECRET}\n`, value: { [SECRET]: SECRET } });
  expect(session.getStep("fails").error?.message).toBe(SECRET);
  expect(await session.get("key")).toBe(SECRET);
});

test("nor by a child process", async (context) => {
  const options = { ...cpython(context), ...folders(), env: { KEY: SECRET, PATH: process.env.PATH } };
  const session = await open(options, {
    a: "import os\nos.system('echo $KEY; echo $KEY > f')",
    b: "text = open('f').read()",
  });
  await run(session);
  await session.close();
  expect(holders(options.stateDir)).toEqual([]);
});

test("nor by a JavaScript string of two-byte characters", async () => {
  const options = { ...folders(), env: { KEY: SECRET } };
  const session = await open(options, { a: "let text = '→' + process.env.KEY" });
  await run(session);
  await session.close();
  expect(holders(options.stateDir)).toEqual([]);
});

test("output that merely equals a variable's value does not change with it", async () => {
  const place = folders();
  const first = await open(
    { ...place, env: { MODE: "production" } },
    { a: "process.env.MODE", b: "console.log('production')" },
  );
  await run(first);
  await first.close();
  const session = await open({ ...place, env: { MODE: "development" } });
  await run(session);
  expect(session.getStep("b").stdout).toBe("production\n");
});
