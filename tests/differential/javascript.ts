// JavaScript steps over a few shared names, so that they often meet: arrays a, b and c, an object d, a map s, numbers
// m and n, functions f and g, a class K, its instances o and p, an iterator `it`, and views u and v.
import type { Language } from "./driver.js";
import { stepsFrom } from "./templates.js";

const HOLES = {
  L: ["a", "b", "c", "a", "b", "c", "d.k", "o.items", "K.shared"],
  V: ["a", "b", "c"],
  N: ["m", "n"],
  E: ["1", "2", "7", "m", "n", "a.length", "b.length", "-0"],
  F: ["f", "g"],
  O: ["o", "p"],
  U: ["u", "v"],
  P: ['"out.txt"', '"log.txt"', '"sub/x.txt"'],
  W: ['"ant"', '"bee"', '"cat"', '"dog"'],
};

const STATEMENTS = [
  // Rebinding and aliasing
  ["$V = [$E];", "$V = $L;", "$V = [...$L];", "$V = [$L, $E];", "$N = $E;", "$N += $E;", "[$V, $V] = [$L, $L];"],
  [
    "d = { k: $L };",
    "d.k = $L;",
    "d = { ...d };",
    "d.k = [...d.k];",
    "if ($N > 1) $V = [$E];",
    "$V = $L.pop() && $L || [];",
  ],
  ["var extra = $L;", "var extra;", "if (typeof extra === 'object') $V = extra;", "globalThis[$W] = $L;"],
  ["delete globalThis[$W];", "$V = globalThis[$W] ?? [];", "eval('$N = $E');", "$V = eval('$L');"],
  // Mutation
  ["$L.push($E);", "$L.push($E);", "$L.reverse();", "$L.length = 1;", "$L.push($L);", "$L[0] = $E;", "$L.tag = $W;"],
  ["d[$W] = $E;", "delete d[$W];", "s.set($W, $L);", "s.set($L, $E);", "s.delete($W);", "Object.freeze(d);"],
  ["$U[0] += $E;", "$U = $U.subarray(1);", "$U = $U.slice();", "re.test('aaa');", "d[key] = $E;", "key = Symbol();"],
  ["Object.defineProperty(d, 'up', { get() { return $L.push(0); }, configurable: true });", "console.log(d.up);"],
  // Functions and closures
  ["function $F() { return $E; }", "$F = () => $L.push($E);", "$F = function () { return ++m; };", "$F = $F;"],
  ["$F = counter($E);", "$F = ((held) => () => held.push(1))($L);", "$F = Array.prototype.push.bind($L, 3);"],
  ["$N = $F();", "console.log($F());", "$F.calls = ($F.calls ?? 0) + 1;", "d.call = $F;", "$F = d.call ?? $F;"],
  // Classes
  ["$O = new K($L);", "$O = new K([]);", "$O = $O;", "$O.items = $L;", "$N = $O.bump();", "K.shared = $L;"],
  ["K = class extends Base { static shared = []; bump() { return this.items.push($E); } };", "K.shared.push($O);"],
  ["K = class extends Base { static shared = $L; #n = $E; bump() { return ++this.#n; } };", "Base.made = $E;"],
  [
    "K.prototype.bump = function () { return $E; };",
    "Object.setPrototypeOf($O, K.prototype);",
    "$F = () => $O.bump();",
  ],
  // What cannot be seen into
  ["it = $L.values();", "it = ticks();", "console.log(it.next().value);", "weak = new WeakMap([[$L, $L]]);"],
  ["$V = weak?.get($L) ?? $L;", "d = new Proxy(d, { get: (to, name) => (name === 'k' && n++, to[name]) });"],
  // The runtime
  ["Math.random = counter($E);", "Math.random = () => ++n;", "$N = Math.random();", "Math.held = $L;"],
  ["Array.prototype.total = function () { return this.length + $E; };", "console.log($L.total?.(), Math.held);"],
  ["env.NAME = $W;", "delete env.NAME;", "console.log(env.NAME);"],
  // Files and modules
  ["fs.writeFileSync($P, String($E));", "fs.appendFileSync($P, $W);", "fs.rmSync($P, { force: true });"],
  ["console.log(fs.existsSync($P) && fs.readFileSync($P, 'utf8'));", "fs.mkdirSync('sub', { recursive: true });"],
  ["console.log(fs.readdirSync('.'));", "fs.renameSync($P, $P);", "$N = Number(fs.readFileSync('in.txt'));"],
  ["fd = fs.openSync('kept.txt', 'a');", "if (fd) fs.writeSync(fd, $W);", "$N = require('./helper').step();"],
  ["require('./helper').calls = $L;", "$F = require('./helper').step;", "$F = require('./helper').size;"],
  ["delete require.cache[require.resolve('./helper')];", "$V = require('./helper').seen();"],
  // Output and failure
  ["console.log($L);", "console.log($L === $L, $N);", "console.log(s, $U);", "if ($N === 2) throw new Error();"],
  ["$L[1].length.toFixed();"],
].flat();

const helper = (size: number) => `let steps = 0;
const seen = [];
exports.calls = [];
exports.step = () => exports.calls.push(${size}) + seen.push(++steps);
exports.size = () => ${size};
exports.seen = () => seen;
`;

export const javascript: Language = {
  prelude: [
    'const fs = require("fs"), { env } = require("process");\nMath.random = () => 4;',
    `const counter = (start) => () => ++start;
function* ticks() { for (;;) yield m; }
class Base { static made = 0; constructor(items) { this.items = items; Base.made++; } }
let K = class extends Base { static shared = []; bump() { return 0; } };`,
    `let a = [1], b = [2], c = [], d = { k: [] }, s = new Map(), m = 1, u = new Uint8Array(4), v = u.subarray(2);
var n = 2, f = () => 0, g = f, o = new K([]), p = new K([]), it = { next: () => ({}) }, re = /a/g, key = Symbol(), weak, fd;`,
  ],
  report: `console.log(a, b, c, d, s, m, n, u, v, o, p, K.shared, Base.made, re.lastIndex, d[key], f.calls, f === g, o === p);
const lists = [a, b, c, d.k, o.items, p.items, K.shared];
console.log(lists.map((x) => lists.indexOf(x)), o instanceof K, f(), g(), o.bump(), it.next().value, Math.random(), a, b);`,
  step: stepsFrom(STATEMENTS, HOLES),
  crash: 'fs.writeFileSync("half.txt", "");\nprocess.reallyExit(3);',
  inputs: { "in.txt": ["1", "2", "30"], "helper.js": [helper(1), helper(2)] },
};
