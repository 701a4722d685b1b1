// A folder as plain data, so that a fixture is one text file. A SQLite file becomes the statements that rebuild it.
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import Libsql from "libsql";

function literal(value) {
  if (value === null || typeof value === "number") return String(value);
  return typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : `X'${Buffer.from(value).toString("hex")}'`;
}

function dump(file) {
  const db = new Libsql(file);
  const all = (sql) => db.prepare(sql).all();
  const schema = all("SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL");
  const kinds = new Map(all("PRAGMA table_list").map(({ name, type }) => [name, type]));
  // SQLite makes these tables itself: a full-text index's own, and the counters of AUTOINCREMENT.
  const isImplicit = (name) => kinds.get(name) === "shadow" || name === "sqlite_sequence";
  const tables = schema.filter(({ type }) => type === "table");
  const rowsOf = (name) => [
    ...(isImplicit(name) ? [`DELETE FROM ${name}`] : []),
    ...all(`SELECT * FROM ${name}`).map((row) => `INSERT INTO ${name} VALUES (${Object.values(row).map(literal)})`),
  ];
  const filled = tables.map(({ name }) => name).filter((name) => kinds.get(name) !== "virtual");
  const statements = [
    "PRAGMA auto_vacuum = INCREMENTAL",
    "BEGIN",
    ...tables.filter(({ name }) => !isImplicit(name)).map(({ sql }) => sql),
    ...[...filled.filter((name) => !isImplicit(name)), ...filled.filter(isImplicit)].flatMap(rowsOf),
    ...schema.filter(({ type }) => type !== "table").map(({ sql }) => sql),
    `PRAGMA user_version = ${all("PRAGMA user_version")[0].user_version}`,
    "COMMIT",
  ];
  db.close();
  return statements;
}

export function pack(folder) {
  const entryOf = (file) => {
    const stats = fs.statSync(file);
    if (stats.isDirectory()) return { folder: true };
    if (file.endsWith(".db")) return { sql: dump(file) };
    const [bytes, mode] = [fs.readFileSync(file), stats.mode & 0o777];
    return isUtf8(bytes) ? { mode, text: bytes.toString() } : { mode, base64: bytes.toString("base64") };
  };
  const names = fs.readdirSync(folder, { recursive: true }).filter((name) => !/\.db-(wal|shm)$/.test(name));
  return Object.fromEntries(names.sort().map((name) => [name, entryOf(path.join(folder, name))]));
}

export function unpack(entries, folder) {
  for (const [name, entry] of Object.entries(entries)) {
    const file = path.join(folder, name);
    if (entry.folder) fs.mkdirSync(file, { recursive: true });
    else if (entry.sql) {
      const db = new Libsql(file);
      db.exec(entry.sql.join(";\n"));
      db.close();
    } else fs.writeFileSync(file, entry.text ?? Buffer.from(entry.base64, "base64"), { mode: entry.mode });
  }
}
