// What only the Python kernel does: rich displays, threads and syntax errors.
import { describe, expect, onTestFinished, test } from "vitest";
import { Session, type SessionOptions } from "../../src/index.js";
import { hasPython, need, python } from "../support/environment.js";

async function sessionWith(steps: Record<string, string>, options: SessionOptions = { python }): Promise<Session> {
  const session = await Session.open(options);
  onTestFinished(() => session.close());
  await session.setSteps(Object.entries(steps).map(([id, source]) => ({ id, source })));
  return session;
}

const kindsShown = (session: Session, id: string) => session.getStep(id).displays.map(({ data }) => Object.keys(data));

describe("displays", () => {
  test("a trailing expression gives its rich forms, unless a semicolon ends it", async () => {
    const define = "class Bold:\n  def _repr_html_(self): return '<b>é</b>'\n  def __repr__(self): return 'Bold'";
    const session = await sessionWith({ define, shown: "Bold()", hidden: "Bold();", twice: "display(1, Bold())" }, {});
    await session.run();
    expect(session.getStep("shown").displays).toEqual([{ data: { "text/plain": "Bold", "text/html": "<b>é</b>" } }]);
    expect(session.getStep("hidden").repr).toBeUndefined();
    expect(kindsShown(session, "twice")).toEqual([["text/plain"], ["text/plain", "text/html"]]);
  });

  test("a figure is shown once by each step that changes it", async (context) => {
    need(context, hasPython("matplotlib"), "CPython with matplotlib");
    const session = await sessionWith({
      draw: "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()",
      look: "print(plt.get_fignums())",
      title: "plt.title('Growth');",
    });
    await session.run();
    expect(["draw", "look", "title"].map((id) => kindsShown(session, id).length)).toEqual([1, 0, 1]);
    const png = Buffer.from(session.getStep("title").displays[0]!.data["image/png"]!, "base64");
    expect(png.subarray(1, 4).toString()).toBe("PNG");
    expect(session.getStep("draw").stderr).not.toContain("non-interactive");
  });
});

test("a step that leaves a thread running executes on every run, and says why", async (context) => {
  need(context, hasPython(), "CPython");
  const start = "import threading\nthreading.Thread(target=lambda: threading.Event().wait(), daemon=True).start()";
  const session = await sessionWith({ start });
  await session.run();
  expect((await session.run()).reasons.start).toMatchObject({
    kind: "unsure",
    message: expect.stringContaining("thread"),
  });
});

test("an expected exception may be a syntax error", async () => {
  const session = await sessionWith({}, {});
  await session.addStep("broken", "x[(:, 1)]", { mayRaise: true });
  expect((await session.run()).ok).toBe(true);
  expect(session.getStep("broken").error?.type).toBe("SyntaxError");
});
