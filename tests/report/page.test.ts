import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import type { Output } from "../../src/index.js";
import { viewOf } from "../../src/report/view-of.js";
import { cpython, folders, open } from "../session/support.js";
import { openPage } from "./browser.js";
import { step, UNRULY, unrulyView, view } from "./support.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const WAIT = { timeout: 60_000 };

const failing = (id: string, message: string) =>
  step(id, {
    status: "failed",
    next: "will run",
    error: { type: "KeyError", message, traceback: `${"  a frame\n".repeat(200)}KeyError: ${message}`, frames: [] },
  });

const small = view(
  [
    step("load", { durationMs: 30_000, cell: 2, source: "rows = 14" }),
    step("rate", { status: "stale", next: "will run", planned: "it was edited", durationMs: 5, cell: 14 }),
    step("total-by-region", { status: "stale", next: "might run", durationMs: 2000 }),
    step("total", {
      stdout: "120\n",
      reason: { kind: "input-changed", name: "prices", message: "prices changed in step load" },
      history: ["total = 0", "total = 1"].map((source) => ({ source, at: "2026-01-01T00:00:00Z" })),
      durationMs: 1000,
      spent: { codeMs: 1000, restoringMs: 7000, trackingMs: 2000 },
      edit: { readers: ["show"], replays: ["load"] },
    }),
    failing("show", "no such column"),
    step("waits", {
      status: "pending",
      next: "will run",
      durationMs: 0,
      blocked: { by: ["show"], message: "it waits" },
    }),
    failing("save", "no such folder"),
  ],
  [
    ["load", "total", "prices"],
    ["rate", "total", "rate"],
    ["total", "show", "total"],
  ],
);

/** Each step reads the one before it, one far above it, and the first. */
function large(count: number) {
  const steps = Array.from({ length: count }, (_, n) => step(`s${n}`));
  const edges = steps.flatMap(({ id }, n) =>
    [...new Set([n - 1, n >> 1, 0])]
      .filter((from) => from >= 0 && from < n)
      .map((from): [string, string, ...string[]] => [`s${from}`, id, `a_long_name_${from}`, "another_long_name", "pd"]),
  );
  return view(steps, edges);
}

const withOutputs = (...outputs: Output[]) => view([step("a", { outputs })], []);
const display = (data: Record<string, string>): Output => ({ type: "display", data });

const rectanglesOf = (page: Page, selector: string) =>
  page.locator(selector).evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON() as DOMRect));
const overlap = (a: DOMRect, b: DOMRect) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const within = (a: DOMRect, b: DOMRect) =>
  a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;

describe("time", () => {
  test("is on the boxes, and the overview has the slowest steps and what reuse saved", async (context) => {
    const spent = { codeMs: 2500, restoringMs: 40_000, trackingMs: 4500 };
    const counts = { executed: 2, replayed: 0, reused: 5, failed: 0, blocked: 0 };
    const lastRun = { counts, durationMs: 47_000, savedMs: 90_000, spent };
    const { box, section } = await openPage(context, { ...small, lastRun });
    const times = ["load", "total", "waits"].map((id) => box(id).locator(".time").textContent());
    expect(await Promise.all(times)).toEqual(["30.0 s", "10.0 s", ""]);
    const slowest = await section("Slowest steps").locator("li").allTextContents();
    expect(slowest.slice(0, 3)).toEqual(["✓ load30.0 s", "✓ total10.0 s", "? total-by-region2.0 s"]);
    expect(await section("Last run").locator("p").allTextContents()).toEqual([
      "2 executed, 5 reused in 47.0 s; reuse saved 1 min 30 s",
      "2.5 s in steps, plus 40.0 s restoring and 4.5 s tracking",
    ]);
  });

  test("a step shows its restoring and tracking, and what an edit would cost with its replays", async (context) => {
    const { page, box, section } = await openPage(context, small);
    await box("total").click();
    const shown = await page.locator("aside").textContent();
    for (const text of ["1.0 s, plus 7.0 s restoring and 2.0 s tracking", "120", "prices changed", "total = 0"]) {
      expect(shown).toContain(text);
    }
    expect(await section("An edit would cost").textContent()).toMatch(
      /40\.0 s to 41\.5 s.*1 step will be replayed.*load.*1 step might run.*show/,
    );
    expect(await page.locator(".step.affected .name").allTextContents()).toEqual(["✕ show"]);
    expect(await page.locator(".step.replayed .name").allTextContents()).toEqual(["✓ load"]);
  });
});

describe("status", () => {
  const STEPS = {
    rows: "rows = [1, 2]",
    share: "holder = {'rows': rows}",
    rate: "rate = 2",
    total: "total = sum(rows) * rate",
    show: "print(total)",
    grow: "holder['more'] = 1",
    count: "print(len(rows))",
  };

  test("is the plan's, and what an edit would run is what the plan says after that edit", async (context) => {
    const session = await open({ ...cpython(context), ...folders() }, STEPS);
    await session.run();
    const { page, box } = await openPage(context, await viewOf(session, { title: "a", plan: await session.plan() }));
    const namesOf = async (selector: string) =>
      (await page.locator(`.step${selector} .name`).allTextContents()).map((name) => name.slice(2));
    for (const [id, source] of Object.entries(STEPS)) {
      await box(id).click();
      await session.editStep(id, `${source}\npass`);
      expect(await namesOf(".affected"), id).toEqual((await session.plan()).mightRun);
      await session.undo();
    }

    await session.editStep("rate", "rate = 3");
    const plan = await session.plan();
    const edited = await openPage(context, await viewOf(session, { title: "a", plan }));
    expect(await edited.page.locator("#legend button").allTextContents()).toEqual([
      "▶ 1 will run",
      `? ${plan.mightRun.length} might run`,
      `✓ ${plan.reused.length} reused`,
    ]);
    await edited.box("total").click();
    expect(await edited.section("Next run").textContent()).toContain("might run: rate may change in step rate");
    await edited.box("count").click();
    expect(await edited.section("Reads").locator("li").allTextContents()).toEqual(["✓ rowsrows"]);
  });

  test("a blocked step says why, and links to the step at fault", async (context) => {
    const session = await open({}, { bad: "var late = 1; throw new Error('no')", waits: "late + 1" });
    await session.run();
    const { page, box, section, selected } = await openPage(context, await viewOf(session, { title: "a" }));
    expect(await page.locator("#legend > button").allTextContents()).toEqual(["✕ 1 failed", "⊘ 1 blocked"]);
    await box("waits").click();
    expect(await section("Blocked").locator("p").textContent()).toBe("it reads late, which waits for step bad");
    await section("Blocked").getByRole("link", { name: "bad" }).click();
    expect(await selected()).toBe("bad");
  });

  test("each has its own colour, in light and in dark", async (context) => {
    const { page } = await openPage(context, small);
    const colours = new Set<string>();
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      const fills = await page.locator(".box").evaluateAll((all) => all.map((box) => getComputedStyle(box).fill));
      for (const fill of fills) colours.add(fill);
    }
    expect(colours.size).toBe(10);
  });
});

describe("output", () => {
  test("Markdown, tables and figures are shown in their order, and a progress bar as it ended", async (context) => {
    const graph = withOutputs(
      display({ "text/markdown": "## Sales\n*up*", "text/plain": "<IPython.core.display.Markdown object>" }),
      display({ "image/png": PIXEL, "text/plain": "<Figure>" }),
      { type: "stream", stream: "stderr", text: "  0% of rows\r 50%" },
      { type: "stream", stream: "stderr", text: "\r\u001b[32m100%\u001b[0m\r\ndone\n" },
      display({ "text/html": "<style>td{}</style><table><tr><td colspan=2>1.5</table>", "text/plain": "0  1.5" }),
      display({ "text/html": "<input type=checkbox><label>clutter</label>", "text/plain": "Ridge()" }),
      display({ "text/html": "<div></div><script>draw()</script>", "text/plain": "alt.Chart(...)" }),
    );
    const { page, section } = await openPage(context, graph, "#step=a");
    expect(
      await section("Output")
        .locator("> :not(h3)")
        .evaluateAll((all) => all.map((one) => one.innerHTML)),
    ).toEqual([
      "<h2>Sales</h2>\n<p><em>up</em></p>\n",
      "",
      "100% of rows\ndone",
      '<table><tbody><tr><td colspan="2">1.5</td></tr></tbody></table>',
      "Ridge()",
      expect.stringContaining("is not shown"),
    ]);
    await expect.poll(() => page.locator("aside img").evaluate((image) => image.naturalWidth), WAIT).toBe(1);
  });

  test("an error's message is in view without scrolling", async (context) => {
    const { page } = await openPage(context, small, "#step=show");
    expect(await page.locator("aside section").first().locator(".message").textContent()).toBe(
      "KeyError: no such column",
    );
    const [message, panel] = await Promise.all([rectanglesOf(page, ".message"), rectanglesOf(page, "aside")]);
    expect(within(message[0]!, panel[0]!)).toBe(true);
  });

  test("what a step printed stays text", async (context) => {
    const { page } = await openPage(context, unrulyView);
    await page.locator(".step").first().click();
    expect(await page.title()).toContain("</script><img src=x");
    expect(await page.locator("aside pre").first().textContent()).toBe(UNRULY);
    expect(await page.locator("[onerror]").count()).toBe(0);
    expect(await page.locator("script").count()).toBe(2);
  });

  test("a display's HTML keeps no script, style, address or form", async (context) => {
    const html = `<p id="find" class="step" style="color:red" onclick="document.title=1">kept</p><script>document.title=1</script>
      <link rel="stylesheet" href="a.css"><img src="a.png" srcset="b.png" alt="plot"><iframe src="a.html"></iframe>
      <meta http-equiv="refresh" content="0;url=a.html"><a href="javascript:document.title=1">link</a>
      <form action="a.html"><button>send</button></form><svg onload="document.title=1"></svg><video poster="a.png"></video>
      <table background="a.png"><tr><td>cell</table>${"<div>".repeat(3000)}`;
    const graph = withOutputs(
      display({ "text/html": html }),
      display({ "text/markdown": `![plot](a.png)\n\n${html}` }),
    );
    const { page } = await openPage(context, graph, "#step=a");
    await page.locator(".rich u").first().click();
    const found = await page
      .locator(".rich *")
      .evaluateAll((all) => all.flatMap((one) => [one.localName, ...one.getAttributeNames()]));
    expect([...new Set(found)].sort()).toEqual(["div", "p", "table", "tbody", "td", "title", "tr", "u"]);
    expect(await page.locator(".rich").first().textContent()).toMatch(/kept\s+\[image: plot\]\s+link\s+send\s+cell/);
    expect(await page.title()).toBe("a.py · stepgraph");
  });
});

describe("legibility", () => {
  test.for([
    { count: 5, labels: 9 },
    { count: 137, labels: 136 },
  ])("no edge's label overlaps another, or a box, among $count steps", async ({ count, labels }, context) => {
    const { page } = await openPage(context, large(count), "#step=s0");
    const [texts, boxes] = [await rectanglesOf(page, ".edge text"), await rectanglesOf(page, ".box")];
    expect(texts).toHaveLength(labels);
    expect(
      texts.filter((text) => [...texts, ...boxes].some((other) => other !== text && overlap(text, other))),
    ).toEqual([]);
  });

  test("among 1,000 steps, zooming keeps the selected one in view, and Fit fills the pane", async (context) => {
    const { page, press } = await openPage(context, large(1000), "#step=s700");
    const [pane] = await rectanglesOf(page, "main");
    for (const key of "++++---0+++++++") {
      await press(key);
      expect(within((await rectanglesOf(page, "[aria-pressed=true]"))[0]!, pane!), key).toBe(true);
    }
    await page.getByRole("button", { name: "Fit" }).click();
    const [drawing] = await rectanglesOf(page, "svg");
    expect(within(drawing!, pane!)).toBe(true);
    expect((drawing!.width * drawing!.height) / (pane!.width * pane!.height)).toBeGreaterThan(0.8);
  });
});

describe("getting around", () => {
  test("a key and the count in the header go from failure to failure", async (context) => {
    const { page, press, selected } = await openPage(context, small);
    expect([await press("f"), await press("f"), await press("f")]).toEqual(["show", "save", "show"]);
    await press("Escape");
    for (const id of ["show", "save"]) {
      await page.getByRole("button", { name: "2 failed" }).click();
      expect(await selected()).toBe(id);
    }
  });

  test("a search finds an exact id first, and cells, statuses and errors", async (context) => {
    const { page, press } = await openPage(context, small);
    const find = async (query: string) => {
      await press("Escape", "/");
      await page.keyboard.type(query);
      return [await page.locator(".step.found").count(), await press("Enter")];
    };
    expect(await find("total")).toEqual([2, "total"]);
    expect(await press("Enter")).toBe("total-by-region");
    expect(await find("14")).toEqual([2, "rate"]);
    expect(await find("cell 2")).toEqual([1, "load"]);
    expect(await find("might run")).toEqual([1, "total-by-region"]);
    expect(await find("blocked")).toEqual([1, "waits"]);
    expect(await find("such folder")).toEqual([1, "save"]);
  });

  test("a search with no hits selects nothing, and / starts afresh", async (context) => {
    const { page, press, box } = await openPage(context, small);
    await press("/", "t", "o", "z", "Enter");
    expect(await page.locator("aside").textContent()).toBe("No step matches.");
    expect([await press("Escape"), await page.locator("[aria-pressed=true]").count()]).toEqual([undefined, 0]);
    await press("/", "t", "o");
    await box("load").click();
    expect(await press("/", "r", "a", "t", "Enter")).toBe("rate");
    expect(await page.locator("#find").inputValue()).toBe("rat");
  });

  test("the keyboard reaches any step, and a long list opens", async (context) => {
    const { page, press, section } = await openPage(context, large(137));
    expect(await press("ArrowDown", "ArrowDown")).toBe("s1");
    expect(await press("End", "ArrowLeft")).toBe("s135");
    expect(await press("/", "s", "5", "0", "Enter", "Escape", "ArrowRight")).toBe("s51");
    expect(within((await rectanglesOf(page, ".step:focus"))[0]!, (await rectanglesOf(page, "main"))[0]!)).toBe(true);
    await section("An edit would cost").getByRole("button", { name: "and 80 more" }).click();
    expect(await section("An edit would cost").getByRole("link").count()).toBe(85);
  });

  test("a step has a link of its own, and Back retraces a path", async (context) => {
    const graph = { ...small, steps: [...small.steps, step("a b&c=#%é")] };
    const { page, press, section, selected } = await openPage(context, graph, "#step=show");
    await section("Reads").getByRole("link", { name: "total" }).click();
    await section("Reads").getByRole("link", { name: "load" }).click();
    expect([await selected(), new URL(page.url()).hash]).toEqual(["load", "#step=load"]);
    await page.getByRole("button", { name: "Back" }).click();
    await expect.poll(selected, WAIT).toBe("total");
    await press("Backspace");
    await expect.poll(selected, WAIT).toBe("show");
    expect(await page.getByRole("button", { name: "Back" }).isDisabled()).toBe(true);

    await page.locator(".step").last().click();
    await page.reload();
    expect(await selected()).toBe("a b&c=#%é");
  });

  test("a graph with no steps takes every key", async (context) => {
    const { page, press } = await openPage(context, view([], []), "#step=gone");
    await press("ArrowDown", "ArrowLeft", "End", "Enter", "f", "+", "0", "/", "Escape", "/", "a", "Enter", "Escape");
    expect(await page.locator("aside").textContent()).toBe("There are no steps.");
  });
});
