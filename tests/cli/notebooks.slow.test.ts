import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { notebook } from "../documents/support.js";
import { hasPython, need, python } from "../support/environment.js";
import { cells, onCPython, Project } from "./support.js";

test("without IPython, magics do what a notebook's author meant, and their code is tracked", async (context) => {
  need(context, !hasPython("IPython"), "a CPython without IPython");
  const project = onCPython(context, {
    "a.ipynb": notebook([
      "%matplotlib inline\n%load_ext autoreload\n%autoreload 2\n%pip install some-package",
      "n = 2",
      "%time doubled = n * 2  # a note\n%time doubled",
      "%%time\nif n:\n    %time for i in range(n): last = i\nlast  # shown",
      "seen = []\n%timeit -n 2 -r 3 seen.append(n)\n%timeit doubled = 0\nlen(seen), doubled",
      '%%timeit k = n\ntext = """a\nb"""\nprint(k, repr(text))',
      '%%writefile note.txt\n"""{n}\\n\n%x',
      "!echo {n + 1} $n '$n' {{n}}\nlines = !cat note.txt\nlines",
      "!echo a b | awk '{print $2}'; exit 3\ndisplay(n, 'x')\nn;",
    ]),
  });
  const shown = async () => {
    const { ok, steps, executed } = await project.json("run", "a.ipynb");
    expect(ok, JSON.stringify(steps.map((step) => step.error))).toBe(true);
    return { executed, steps, outputs: steps.slice(2).map(({ stdout, repr }) => stdout + (repr ?? "")) };
  };
  const rest = ["Writing note.txt\n", expect.stringContaining(String.raw`['"""{n}\\n', '%x']`), "b\n"];
  const first = await shown();
  expect(first.outputs).toEqual(["4", "1", "(6, 4)", "2 'a\\nb'\n", ...rest]);
  expect(first.outputs[5]).toMatch(/^3 2 \$n \{n\}\n/);
  expect(first.steps[0]?.stderr).toContain("Skipped %pip install some-package");
  expect(first.steps[2]?.stderr).toContain("Wall time");
  expect(first.steps[8]?.displays.map(({ data }) => data["text/plain"])).toEqual(["2", "'x'"]);
  expect((await shown()).executed).toEqual([]);

  project.edit("a.ipynb", "n = 2", "n = 3");
  const edited = await shown();
  expect(edited.outputs).toEqual(["6", "2", "(6, 6)", "3 'a\\nb'\n", ...rest]);
  expect(edited.outputs[5]).toMatch(/^4 3 /);
});

test.for(["%sql select 1", "%%bash\nls", "x = %who_ls"])(
  "%j is refused by name, before anything runs",
  async (magic) => {
    const project = new Project({ "a.ipynb": notebook(["print(1)", { cell_type: "markdown", source: "" }, magic]) });
    const stderr = expect.stringContaining(`${/%+\w+/.exec(magic)?.[0]} in cell 3 of a.ipynb`);
    expect(await project.call("run", "a.ipynb")).toEqual({ status: 2, stdout: "", stderr });
  },
);

test("`_` is the last value shown, until the notebook binds it", async (context) => {
  const code = [
    "[0 for _ in 'a']",
    "6",
    "x = 1",
    "[].sort()",
    "5;",
    "_ * 7",
    "print(_)",
    "for _ in [0]: pass",
    "9",
    "_",
  ];
  const project = onCPython(context, { "a.ipynb": notebook(code) });
  expect((await project.call("run", "a.ipynb")).stdout).toBe("[0]\n6\n42\n42\n9\n0\n");
  project.edit("a.ipynb", '"6"', '"2"');
  expect((await project.call("run", "a.ipynb")).stdout).toBe("[0]\n2\n14\n14\n9\n0\n");
});

test("on Pyodide the timing magics work, and a shell command says what it needs", async () => {
  const project = new Project({ "a.ipynb": notebook(["%time 6 * 7", "x = 1\n!ls"]) });
  expect(await project.call("run", "a.ipynb")).toMatchObject({
    status: 1,
    stdout: "42\n",
    stderr: expect.stringMatching(/--python[\s\S]*a.ipynb, cell 2, line 2/),
  });
});

const CODE = {
  plot: "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]);",
  rich: "class Rich:\n    def _repr_html_(self): return '<b>1</b>'\nprint('é')\nRich()",
  fail: "1 / 0",
  late: "print(2)",
};

test.for([
  ["a.ipynb", notebook([{ cell_type: "markdown", source: "# Title" }, ...Object.values(CODE)])],
  ["a.py", `# %% [markdown]\n# # Title\n${cells(CODE)}`],
] as const)("--output makes of %s a notebook that nbformat validates", async ([name, text], context) => {
  const project = onCPython(context, { [name]: text }, "nbformat", "matplotlib");
  expect((await project.call("run", name, "--output", "out/done.ipynb")).status).toBe(1);
  const validate = "import json, nbformat, sys; nbformat.validate(json.load(sys.stdin.buffer))";
  execFileSync(python, ["-W", "error", "-c", validate], { input: project.read("out/done.ipynb") });
  expect(JSON.parse(project.read("out/done.ipynb")).cells).toMatchObject([
    { cell_type: "markdown" },
    {
      source: expect.arrayContaining(["%matplotlib inline\n"]),
      outputs: [{ data: { "image/png": expect.any(String) } }],
    },
    { outputs: [{ text: ["é\n"] }, { output_type: "execute_result", data: { "text/html": ["<b>1</b>"] } }] },
    { execution_count: 3, outputs: [{ ename: "ZeroDivisionError" }] },
    { execution_count: null, outputs: [] },
  ]);
});
