// Closing any descriptor of a file drops the process's POSIX locks on it, and the host may have a database open.
import fs from "node:fs";
import Libsql from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { holdsLock } from "../../runtime/linux.js";
import { cpython, open, pathIn, run } from "../session/support.js";
import { need } from "../support/environment.js";

const isLocked = (file: string) => holdsLock(fs.statSync(file, { bigint: true }).ino);

function connect(file: string, sql: string): void {
  const database = new Libsql(file);
  onTestFinished(() => void database.close());
  database.exec(sql);
}

test("a fork copies a database that the host has open, and the host keeps its locks", async (context) => {
  need(context, process.platform === "linux", "Linux, to look up locks");
  const session = await open({});
  fs.mkdirSync(pathIn(session, "data"));
  const file = pathIn(session, "data/app.db");
  connect(file, "pragma journal_mode = wal; create table t (x); insert into t values (7)");
  fs.chmodSync(file, 0o640);
  fs.utimesSync(file, 1000, 2000);
  await using fork = await session.fork();
  expect([isLocked(file), isLocked(`${file}-shm`)]).toEqual([true, true]);
  const copy = pathIn(fork, "data/app.db");
  expect(fs.statSync(copy)).toMatchObject({ mode: fs.statSync(file).mode, mtimeMs: 2_000_000 });
  const database = new Libsql(copy);
  expect(database.prepare("select x from t").all()).toEqual([{ x: 7 }]);
  database.close();
});

test("a checkpoint inside a step leaves the host its lock on a database that the step made", async (context) => {
  need(context, process.platform === "linux", "Linux, to look up locks");
  const functions = {
    lock: (): void => connect(pathIn(session, "app.db"), "begin; select * from t"),
    locked: (): boolean => isLocked(pathIn(session, "app.db")),
  };
  const source = `import time
open("app.db", "wb").write(open("template.db", "rb").read())
lock()
time.sleep(1.2)
locked()`;
  const session = await open({ ...cpython(context), functions }, { a: source });
  const template = new Libsql(pathIn(session, "template.db"));
  template.exec("create table t (x)");
  template.close();
  await run(session);
  expect(session.getStep("a").value).toBe(true);
});
