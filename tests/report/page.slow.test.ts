import { describe, expect, test } from "vitest";
import { viewOf } from "../../src/report/view-of.js";
import { cpython, folders, open } from "../session/support.js";
import { openPage } from "./browser.js";
import { large, overlap, rectanglesOf, small, WAIT, within } from "./samples.js";
import { step, view } from "./support.js";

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
