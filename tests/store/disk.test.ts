import { spawnSync } from "node:child_process";
import path from "node:path";
import { expect, test } from "vitest";
import { need, tempFolder } from "../support/environment.js";

const script = (name: string) => [process.execPath, path.join(import.meta.dirname, "fixtures", name)];
const start = ([command, ...args]: string[]) => spawnSync(command as string, args, { encoding: "utf8" });

function printedBy(command: string[]): unknown {
  const { status, stdout, stderr } = start(command);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("a full disk is a clear error and damages nothing", (context) => {
  const disk = tempFolder();
  // The mount lives only as long as the command.
  const onSmallDisk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"', disk];
  need(context, start([...onSmallDisk, "true"]).status === 0, "the right to mount a tmpfs in a user namespace");
  expect(printedBy([...onSmallDisk, ...script("full-disk.mjs"), disk])).toEqual({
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
