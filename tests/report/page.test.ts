import { describe, expect, test } from "vitest";
import { openPage } from "./browser.js";
import { display, PIXEL, rectanglesOf, small, WAIT, within, withOutputs } from "./samples.js";
import { UNRULY, unrulyView } from "./support.js";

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
