// Which of the project's files import which. Imports of types count, and so do those inside a function.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";

const { dirname, join } = path.posix;
const SCRIPT_IMPORT = /(?:\bfrom|\bimport)\s*\(?\s*"(\.[^"]*)"/g;
const PYTHON_FROM = /^[ \t]*from (\.*)([\w.]*) import (\([^)]*\)|.*)/gm;
const PYTHON_IMPORT = /^[ \t]*import ([\w.]+)/gm;

export const sourcesIn = (folder) =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true }) : [])
    .filter((name) => /\.(m?[jt]s|py)$/.test(name))
    .map((name) => join(folder, ...name.split(path.sep)));

function pythonImports(file, text) {
  // Both languages' folders keep their Python below `python/`, which is where absolute imports start.
  const root = file.replace(/(?<=\/python)\/.*/, "");
  const fileOf = (module) => [`${module}.py`, `${module}/__init__.py`].find(existsSync);
  const whole = [...text.matchAll(PYTHON_IMPORT)].map(([, name]) => fileOf(join(root, ...name.split("."))));
  const named = [...text.matchAll(PYTHON_FROM)].flatMap(([, dots, name, names]) => {
    const module = join(dots ? join(dirname(file), "../".repeat(dots.length - 1)) : root, ...name.split("."));
    // A name is a submodule, or else something that the module defines.
    return [...names.matchAll(/(?:^|[(,])\s*(\w+)/g)].map(([, one]) => fileOf(join(module, one)) ?? fileOf(module));
  });
  return [...whole, ...named].filter(Boolean);
}

export function importsOf(file) {
  const text = readFileSync(file, "utf8");
  if (file.endsWith(".py")) return pythonImports(file, text);
  return [...text.matchAll(SCRIPT_IMPORT)].map(([, target]) => join(dirname(file), target).replace(/\.js$/, ".ts"));
}

/** Circles as lists of files, the shortest first. One wrong import closes many, so no two of these share an import. */
export function circlesAmong(files) {
  const imports = new Map(files.map((file) => [file, importsOf(file)]));
  const circleFrom = (start) => {
    // A map visits what is added while it is walked, which makes this a breadth-first search.
    const routes = new Map([[start, [start]]]);
    for (const [file, route] of routes) {
      for (const next of imports.get(file) ?? []) {
        if (next === start) return [route];
        if (!routes.has(next)) routes.set(next, [...route, next]);
      }
    }
    return [];
  };
  const reported = new Set();
  const circles = files.flatMap(circleFrom).sort((a, b) => a.length - b.length);
  return circles.filter((circle) => {
    const steps = circle.map((file, at) => `${circle.at(at - 1)} ${file}`);
    if (steps.some((step) => reported.has(step))) return false;
    for (const step of steps) reported.add(step);
    return true;
  });
}
