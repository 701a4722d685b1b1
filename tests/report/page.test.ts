import { existsSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, expect, type TestContext, test } from "vitest";
import { htmlPage } from "../../src/report/html.js";
import type { GraphView } from "../../src/report/view.js";
import { need, tempFolder } from "../support/environment.js";
import { step, UNRULY, unrulyView, view } from "./support.js";

const executablePath = (process.env.PATH ?? "")
  .split(path.delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(folder, name)))
  .find((file) => existsSync(file));
const OFFLINE = ["gpu", "quic", "background-networking", "component-update", "sync"].map((what) => `--disable-${what}`);
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

let browser: Browser | undefined;
afterAll(() => browser?.close());

async function open(context: TestContext, graph: GraphView) {
  need(context, executablePath !== undefined, "Chromium");
  browser ??= await chromium.launch({ executablePath, args: [...OFFLINE, "--no-first-run"] });
  const file = path.join(tempFolder(), "graph.html");
  writeFileSync(file, htmlPage(graph));
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => /^data:|graph\.html$/.test(request.url()) || faults.push(request.url()));
  context.onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(pathToFileURL(file).href);
  return page;
}

const small = view(
  [
    step("load"),
    step("rate", { status: "stale", planned: "its source changed" }),
    step("total", {
      stdout: "120\n",
      displays: [{ data: { "image/png": PIXEL } }],
      reason: { kind: "input-changed", name: "prices", message: "prices changed in step load" },
      history: ["total = 0", "total = 1"].map((source) => ({ source, at: "2026-01-01T00:00:00Z" })),
    }),
    step("show", { status: "failed" }),
  ],
  [
    ["load", "total", "prices"],
    ["rate", "total", "rate"],
    ["total", "show", "total"],
  ],
);

test("a click shows the step, and lights up what an edit would make stale", async (context) => {
  const page = await open(context, small);
  expect(await page.locator(".edge text").allTextContents()).toEqual(["prices", "rate", "total"]);
  await page.getByRole("button", { name: "rate, stale" }).click();
  expect(await page.locator(".step.affected .name").allTextContents()).toEqual(["✓ total", "✕ show"]);
  await page.locator("aside").getByRole("button", { name: "total" }).click();
  const shown = await page.locator("aside").textContent();
  for (const text of ["total = 1", "120", "prices changed in step load", "total = 0"]) expect(shown).toContain(text);
  await expect
    .poll(() => page.evaluate("document.querySelector('aside img').naturalWidth"), { timeout: 60_000 })
    .toBe(1);
});

test("each status has its own colour, in light and in dark", async (context) => {
  const page = await open(context, small);
  const colours = new Set<string>();
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const fills = "[...document.querySelectorAll('.step rect')].map((rect) => getComputedStyle(rect).fill)";
    for (const fill of await page.evaluate<string[]>(fills)) colours.add(fill);
  }
  expect(colours.size).toBe(6);
});

test("the keyboard reaches any of 1,000 steps", async (context) => {
  const steps = Array.from({ length: 1000 }, (_, n) => step(`s${n}`));
  const edges = steps
    .slice(1)
    .flatMap(({ id }, n): [string, string, string][] => [
      [`s${n}`, id, "x"],
      ...(n > 0 ? [["s0", id, "pd"] as [string, string, string]] : []),
    ]);
  const page = await open(context, view(steps, edges));
  const after = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
    return page.locator("h2").textContent();
  };
  expect(await after("ArrowDown", "ArrowDown")).toBe("s1 success");
  expect(await page.locator(".step.affected").count()).toBe(998);
  expect(await after("End", "ArrowLeft")).toBe("s998 success");
  expect(await after("/", "s", "5", "0", "Enter", "Escape", "ArrowRight")).toBe("s501 success");
  const box = await page.locator(".step:focus").boundingBox();
  expect(box!.y).toBeGreaterThan(0);
  expect(box!.y + box!.height).toBeLessThan(page.viewportSize()!.height);
});

test("what a step printed stays text", async (context) => {
  const page = await open(context, unrulyView);
  await page.locator(".step").first().click();
  expect(await page.title()).toContain("</script><img src=x");
  expect(await page.locator("aside pre").first().textContent()).toBe(UNRULY);
  expect(await page.locator("[onerror]").count()).toBe(0);
  expect(await page.locator("script").count()).toBe(2);
});

test("a graph with no steps is a page too", async (context) => {
  const page = await open(context, view([], []));
  await page.keyboard.press("ArrowDown");
  expect(await page.locator("aside").textContent()).toContain("Select a step");
});
