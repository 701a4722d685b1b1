import { existsSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, expect, type TestContext } from "vitest";
import { htmlPage } from "../../src/report/html/page.js";
import type { GraphView } from "../../src/report/view.js";
import { need, tempFolder } from "../support/environment.js";

const executablePath = (process.env.PATH ?? "")
  .split(path.delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(folder, name)))
  .find((file) => existsSync(file));
const OFFLINE = ["gpu", "quic", "background-networking", "component-update", "sync"].map((what) => `--disable-${what}`);

let browser: Browser | undefined;
afterAll(() => browser?.close());

/** Opens the graph's page. The test fails if the page throws, logs anything or asks for anything. */
export async function openPage(context: TestContext, graph: GraphView, hash = "") {
  need(context, executablePath !== undefined, "Chromium");
  browser ??= await chromium.launch({ executablePath, args: [...OFFLINE, "--no-first-run"] });
  const file = path.join(tempFolder(), "graph.html");
  writeFileSync(file, htmlPage(graph));
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => /^data:|graph\.html/.test(request.url()) || faults.push(request.url()));
  context.onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(pathToFileURL(file).href + hash);

  const selected = async () => (await page.locator("aside h2 a").allTextContents())[0];
  return {
    page,
    selected,
    section: (title: string) => page.locator("aside section", { has: page.locator("h3", { hasText: title }) }),
    box: (id: string) => page.locator(`.step[aria-label^="${id},"]`),
    /** Gives the step that is then selected. */
    async press(...keys: string[]) {
      for (const key of keys) await page.keyboard.press(key);
      return selected();
    },
  };
}
