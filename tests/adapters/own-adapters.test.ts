import path from "node:path";
import { expect, test } from "vitest";
import { Session } from "../../src/index.js";
import { code, cpython, open, run } from "../session/support.js";
import { tempFolder } from "../support/environment.js";
import { writeFiles } from "../support/promise.js";
import { reopenWith, stdout, withPackages } from "./support.js";

const UNITS = {
  "units.py": `options = {"digits": 1}
_parsed = {}
def show(text):
    return round(_parsed.setdefault(text, float(text)), options["digits"])
`,
};
const steps = {
  set: 'import units\nunits.options["digits"] = 2',
  use: 'units.show("1.234")',
  show: 'print(units.show("2.345"))',
};

function adapterFile(source: string): string {
  const folder = tempFolder();
  writeFiles(folder, { "units_adapter.py": `from stepgraph_kernel.adapters import *\n${source}\n` });
  return path.join(folder, "units_adapter.py");
}

const adapterWith = (attribute: string) =>
  adapterFile(
    `adapter = Adapter("units", caches=["_parsed"], settings={"units": Attributes("units", "${attribute}")})`,
  );

test("an adapter has a package's settings saved and its caches passed over", async (context) => {
  const options = { ...withPackages(context, UNITS), adapters: [adapterWith("options")] };
  const first = await open(options, steps);
  await run(first);
  const session = await reopenWith(first, options, "show", 'print(units.show("3.456"))');
  expect(await run(session)).toEqual(["show"]);
  expect(stdout(session, "show")).toBe("3.46\n");
  await session.removeStep("set");
  await session.addStep("load", "import units", { before: "use" });
  await run(session);
  expect(stdout(session, "show")).toBe("3.5\n");
});

test("an adapter that does not fit the installed version leaves the package on the cautious path", async (context) => {
  const options = { ...withPackages(context, UNITS), adapters: [adapterWith("renamed_options")] };
  const first = await open(options, steps);
  await run(first);
  const session = await reopenWith(first, options, "show", 'print(units.show("3.456"))');
  const { replayed, reasons } = await session.run();
  expect(stdout(session, "show")).toBe("3.46\n");
  expect(replayed).toEqual(["set", "use"]);
  expect(reasons.set?.message).toMatch(/adapter does not fit this version.*renamed_options/);
});

test.for([
  ["adapter = Adapter(", /units_adapter.py raised SyntaxError/],
  ["x = 1", /must set `adapter = Adapter/],
  ['adapter = Adapter("units", caches="_parsed")', /`caches` must be a list/],
  ['adapter = Adapter("units", cache=[])', /unexpected keyword argument 'cache'/],
] as const)("the adapter %s is refused with the cause", async ([source, cause], context) => {
  const opening = Session.open({ ...cpython(context), adapters: [adapterFile(source)] });
  await expect(opening).rejects.toEqual(code("BAD_ARGUMENT"));
  await expect(opening).rejects.toThrow(cause);
});

test("an adapter that is not there is named", async (context) => {
  await expect(Session.open({ ...cpython(context), adapters: ["nowhere.py"] })).rejects.toThrow(/adapter nowhere.py/);
});

const LAZY = `_scale = None
_unit = None
_names = {}
def _table():
    if not _names:
        _names.update(one=1)
    return _names
def scaled(x):
    global _scale
    if _scale is None:
        _scale = sum(range(3))
    return x * _scale * _table()["one"]
def label(unit):
    global _unit
    if _unit is None:
        _unit = unit
    return _unit
def report(unit):
    return label(unit)
`;

test.for([
  ["what is made on first use is no state", "lazy.scaled(1)", "lazy.scaled(2)", "6\n", []],
  ["a first argument that is kept is state", "lazy.report('m')", "lazy.report('s')", "m\n", ["first"]],
  ["an assignment to such a place is state", "lazy._scale = 5", "lazy.scaled(2)", "10\n", undefined],
] as const)("in a trusted package, %s", async ([, first, last, printed, replayed], context) => {
  const options = {
    ...withPackages(context, { "lazy.py": LAZY }),
    adapters: [adapterFile('adapter = Adapter("lazy")')],
  };
  const before = await open(options, { imports: "import lazy", first, last: "pass" });
  await run(before);
  const session = await reopenWith(before, options, "last", `print(${last})`);
  expect(await session.run()).toMatchObject({ ok: true, ...(replayed && { replayed }) });
  expect(stdout(session, "last")).toBe(printed);
});
