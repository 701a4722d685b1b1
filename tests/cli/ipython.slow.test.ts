import { expect, onTestFinished, type TestContext, test } from "vitest";
import { openDocument, type Step } from "../../src/index.js";
import { notebook } from "../documents/support.js";
import { fullPython } from "../support/environment.js";
import { onFullPython, type Project } from "./support.js";

interface SavedOutput {
  output_type: string;
  text?: string[];
  ename?: string;
  data?: Record<string, string[] | string>;
}

const open = (context: TestContext, cells: Parameters<typeof notebook>[0], files = {}, ...packages: string[]) =>
  onFullPython(context, { "a.ipynb": notebook(cells), ...files }, "IPython", ...packages);

/** A stream by its text, a display by its text if it is only that, and else by its other types. */
function brief({ text, ename, data = {} }: SavedOutput): string {
  const rich = Object.keys(data).filter((type) => type !== "text/plain");
  return text?.join("") ?? ename ?? (rich.join() || [data["text/plain"]].flat().join(""));
}

/** Runs it in a new process. `executed` counts cells from 0. */
async function run(project: Project) {
  const { ok, steps, executed } = await project.json("run", "a.ipynb", "--output", "out.ipynb");
  expect(ok, JSON.stringify(steps.flatMap(({ error }) => error ?? []))).toBe(true);
  const saved = JSON.parse(project.read("out.ipynb"));
  return {
    saved,
    shown: saved.cells.map((cell: { outputs: SavedOutput[] }) => cell.outputs.map(brief)) as string[][],
    executed: steps.flatMap(({ id }, index) => (executed.includes(id) ? [index] : [])),
  };
}

test("the code in magics is tracked like any other", async (context) => {
  const project = open(
    context,
    [
      "n = 2",
      "other = 'x'",
      "%%time\ndoubled = n * 2",
      "%%capture kept\nprint('n is', n)",
      "def show():\n    !echo $n {doubled + 1}",
      "%run tool.py $n",
      "%env MODE={n}",
      "import os\nprint(doubled, kept.stdout.strip(), tripled(), os.environ['MODE'])",
      "show()",
      "%%bash -s $n\necho arg $1",
    ],
    { "tool.py": "import sys\nk = int(sys.argv[1])\ndef tripled(): return k * 3\n" },
  );
  const last = async () => (await run(project)).shown.slice(-3).flat();
  expect(await last()).toEqual(["4 n is 2 6 2\n", "2 5\r\n", "arg 2\n"]);
  project.edit("a.ipynb", "n = 2", "n = 3");
  expect(await last()).toEqual(["6 n is 3 9 3\n", "3 7\r\n", "arg 3\n"]);
  project.edit("a.ipynb", "other = 'x'", "other = 'y'");
  expect((await run(project)).executed.filter((index) => index < 3)).toEqual([1]);
  project.edit("tool.py", "* 3", "* 4");
  expect((await last())[0]).toBe("6 n is 3 12 3\n");
});

test("outputs keep their order, updates and clearing, executed or reused", async (context) => {
  const project = open(context, [
    "import sys\nfrom IPython.display import Image, Markdown, clear_output",
    "for k in 'ab':\n    print(k); print('!', file=sys.stderr); display(Markdown(k))\n7",
    "for i in range(3):\n    clear_output(wait=True); print('epoch', i)",
    "handle = display('start', display_id=True)",
    "handle.update('done')",
    "display({'text/html': '<b>x</b>'}, raw=True, metadata={'isolated': True})",
    "class R:\n    def _ipython_display_(self): display(Markdown('r'))\nR()",
  ]);
  const first = await run(project);
  expect(first.shown).toEqual([
    [],
    ["a\n", "!\n", "text/markdown", "b\n", "!\n", "text/markdown", "7"],
    ["epoch 2\n"],
    ["'done'"],
    [],
    ["text/html"],
    ["text/markdown"],
  ]);
  expect(first.saved.cells[5].outputs[0].metadata).toEqual({ isolated: true });
  expect(await run(project)).toEqual({ ...first, executed: [] });
  project.edit("a.ipynb", "'done'", "'over'");
  const edited = await run(project);
  expect([edited.shown[3], edited.executed]).toEqual([["'over'"], [4]]);
  expect((await project.call("run", "a.ipynb")).stdout).toMatch(/7\nepoch 2\n'over'\n/);
});

test("the shell's settings follow edits, and an edit of the last cell executes it alone", async (context) => {
  const project = open(
    context,
    [
      "%matplotlib inline\n%load_ext autoreload\n%autoreload 2\n%xmode Plain\n%config InlineBackend.figure_format = 'svg'",
      "import matplotlib.pyplot as plt\nfrom IPython.core.interactiveshell import InteractiveShell",
      "%precision 2\nInteractiveShell.ast_node_interactivity = 'all'",
      "from IPython.core.magic import register_line_magic\n@register_line_magic\ndef shout(line): return line.upper() + mark",
      "mark = '!'",
      "%shout hey",
      "1 / 3\n2 / 3",
      "lines = plt.plot([1, 2])",
    ],
    {},
    "matplotlib",
  );
  expect((await run(project)).shown.slice(-3)).toEqual([["'HEY!'"], ["0.33", "0.67"], ["image/svg+xml"]]);
  project.edit("a.ipynb", "[1, 2]", "[1, 3]");
  const edited = await run(project);
  expect([edited.shown.at(-1), edited.executed]).toEqual([["image/svg+xml"], [7]]);
  project.edit("a.ipynb", "'svg'", "'png'");
  project.edit("a.ipynb", "'all'", "'last_expr'");
  project.edit("a.ipynb", "'!'", "'?'");
  expect((await run(project)).shown.slice(-3)).toEqual([["'HEY?'"], ["0.67"], ["image/png"]]);
});

test("libraries find a notebook, and widgets keep their state", async (context) => {
  const project = open(
    context,
    [
      "import ipywidgets, pandas as pd, plotly.graph_objects as go",
      "go.Figure(go.Bar(y=[1, 2])).show()",
      "print(pd.DataFrame([range(1000, 1015)], columns=[f'column{i}' for i in range(15)]))",
      "box = ipywidgets.Output()\nbox",
      "with box:\n    print('inside')\n    raise ValueError('kept')",
      "print(len(box.outputs))",
      "from tqdm.auto import tqdm\nsum(tqdm([1]))",
    ],
    {},
    ...["ipywidgets", "plotly", "pandas", "tqdm"],
  );
  const boxOf = ({ saved }: Awaited<ReturnType<typeof run>>) => {
    const { model_id } = saved.cells[3].outputs[0].data["application/vnd.jupyter.widget-view+json"];
    return saved.metadata.widgets["application/vnd.jupyter.widget-state+json"].state[model_id].state.outputs;
  };
  const first = await run(project);
  expect(first.shown[1]?.join()).toContain("application/vnd.plotly.v1+json");
  expect(first.shown[2]?.join()).not.toContain("...");
  expect(first.shown.slice(4)).toEqual([[], ["2\n"], ["application/vnd.jupyter.widget-view+json", "1"]]);
  expect(boxOf(first)).toMatchObject([{ text: "inside\n" }, { ename: "ValueError" }]);
  project.edit("a.ipynb", "'inside'", "'within'");
  expect(boxOf(await run(project))).toMatchObject([{ text: "within\n" }, { ename: "ValueError" }]);
});

test("a notebook that uses In, Out and _ gets them as they are after an edit", async (context) => {
  const project = open(context, ["2 + 3", "x = 1", "7", "print(Out[1], _3, _, __, In[2])"]);
  expect((await run(project)).shown[3]).toEqual(["5 7 7 5 x = 1\n"]);
  project.edit("a.ipynb", "2 + 3", "2 + 4");
  expect((await run(project)).shown[3]).toEqual(["6 7 7 6 x = 1\n"]);
});

test("in a kernel that stays alive, what a removed cell did to the shell is taken back", async (context) => {
  const settings = [
    "%precision 1",
    "%config InlineBackend.figure_format = 'svg'",
    "get_ipython().events.register('post_run_cell', lambda result: print('hook'))",
  ];
  const project = open(
    context,
    [...settings, "import matplotlib.pyplot as plt\nplt.plot([1])\n1 / 3"],
    {},
    "matplotlib",
  );
  const options = { python: fullPython, sandbox: "off" } as const;
  const { session, document } = await openDocument(project.path("a.ipynb"), options);
  onTestFinished(() => session.close());
  const last = async () => {
    expect(await session.run()).toMatchObject({ ok: true });
    const { repr, stdout, displays } = session.steps().at(-1) as Step;
    return [repr, stdout, Object.keys(displays[0]?.data ?? {}).at(-1)];
  };
  expect(await last()).toEqual(["0.3", "hook\n", "image/svg+xml"]);
  for (const { id } of document.steps.slice(0, 3)) await session.removeStep(id);
  expect(await last()).toEqual(["0.3333333333333333", "", "image/png"]);
});

test("a widget's observer sees the variables of a fresh run, and an unrelated cell executes alone", async (context) => {
  const code = [
    "import ipywidgets\nslider = ipywidgets.IntSlider()\nslider.observe(lambda change: print(change.new * factor), 'value')",
    "factor = 2",
    "slider.value = 5",
    "ipywidgets.Label('a')",
  ];
  const project = open(context, code, {}, "ipywidgets");
  expect((await run(project)).shown[2]).toEqual(["10\n"]);
  project.edit("a.ipynb", "factor = 2", "factor = 3");
  expect((await run(project)).shown[2]).toEqual(["15\n"]);
  project.edit("a.ipynb", "'a'", "'b'");
  expect((await run(project)).executed).toEqual([3]);
});

test("asking for a version, or for the caller's source, ties a cell to neither its folder nor its file", async (context) => {
  const looks = "import importlib.metadata, inspect, sys\nimportlib.metadata.version('ipython')\ninspect.stack();";
  const project = open(context, [looks, "print(__file__.endswith('a.ipynb'), 1)"]);
  expect((await run(project)).shown[1]).toEqual(["True 1\n"]);
  project.write("notes.md", "unrelated");
  project.edit("a.ipynb", ", 1)", ", 2)");
  expect((await run(project)).executed).toEqual([1]);
});

test("nest_asyncio stays applied for a cell that executes in a new process", async (context) => {
  const code = ["import asyncio, nest_asyncio\nnest_asyncio.apply()", "async def f(): return 5"];
  const project = open(context, [...code, "print(asyncio.run(f()), await f())"], {}, "nest_asyncio");
  expect((await run(project)).shown[2]).toEqual(["5 5\n"]);
  project.edit("a.ipynb", "return 5", "return 6");
  expect((await run(project)).shown[2]).toEqual(["6 6\n"]);
});

test("a jupytext script runs its magics on IPython, and a script without any does not load it", async (context) => {
  const header = "# ---\n# jupyter:\n#   jupytext:\n#     formats: py:percent\n# ---\n\n";
  const project = onFullPython(
    context,
    {
      "a.py": `${header}# %%\n# %env A=1\n\n# %% language="bash"\n# echo "a is $A"\n`,
      "b.py": "# %%\nimport sys\n# %env A=1\nprint('IPython' in sys.modules)\n",
    },
    "IPython",
  );
  expect((await project.call("run", "a.py", "b.py")).stdout).toBe("env: A=1\na is 1\nFalse\n");
});
