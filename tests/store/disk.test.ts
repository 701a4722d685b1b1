import { spawnSync } from "node:child_process";
import path from "node:path";
import { expect, type TestContext, test } from "vitest";
import { need, tempFolder } from "../support/environment.js";

const script = (name: string) => [process.execPath, path.join(import.meta.dirname, "fixtures", name)];
const start = ([command, ...args]: string[]) => spawnSync(command as string, args, { encoding: "utf8" });

function printedBy(command: string[]): unknown {
  const { status, stdout, stderr } = start(command);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Runs a fixture on a 4 MB disk, which lives only as long as the command. */
function onSmallDisk(context: TestContext, name: string): unknown {
  const disk = tempFolder();
  const mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', disk];
  need(context, start([...mounted, "true"]).status === 0, "the right to mount a tmpfs in a user namespace");
  return printedBy([...mounted, ...script(name), disk]);
}

test("a step that fills the disk leaves the user's file in place, and gc works there", (context) => {
  expect(onSmallDisk(context, "overwritten.mjs")).toEqual({ failed: ["a"], isBack: true, trash: false });
});

test("a file that cannot be put back is named once, and blocks no run", (context) => {
  // Only root can give a folder away, so this is no need that CI must meet.
  if (process.getuid?.() !== 0) context.skip("needs root");
  const plainUser = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"];
  need(context, start([...plainUser, "true"]).status === 0, "setpriv");
  expect(printedBy([...plainUser, ...script("refused.mjs"), tempFolder()])).toEqual([
    [true, ["shared/f"]],
    [true, []],
  ]);
});

test("a full disk is a clear error and damages nothing", (context) => {
  expect(onSmallDisk(context, "full-disk.mjs")).toEqual({
    largeValue: ["DISK_FULL", "a", "pending"],
    largeFile: ["log"],
    edit: ["DISK_FULL", "let y = x + 1"],
    afterwards: [["b"], 2, "a"],
  });
});

test("read-only files and folders are undone, restored and cleared away", (context) => {
  // Permissions bind root only once it has given up this capability.
  const plainUser = process.getuid?.() === 0 ? ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] : [];
  need(context, start([...plainUser, "true"]).status === 0, "setpriv, when run as root");
  const made = ["locked 555", "locked/f 444"];
  expect(printedBy([...plainUser, ...script("read-only.mjs")])).toEqual([made, [], [], made, false]);
});
