// Python steps over a few shared names, so that they often meet: lists a, b and c, a dictionary d, a set s, numbers
// m and n, functions f and g, a class K, its instances o and p, and an iterator `it`.
import type { Language } from "./driver.js";
import { stepsFrom } from "./templates.js";

const HOLES: Readonly<Record<string, readonly string[]>> = {
  L: ["a", "b", "c", "a", "b", "c", 'd["k"]', "o.items", "K.shared"],
  V: ["a", "b", "c"],
  N: ["m", "n"],
  E: ["1", "2", "7", "m", "n", "len(a)", "len(b)", "1.0", "True"],
  F: ["f", "g"],
  O: ["o", "p"],
  P: ['"out.txt"', '"log.txt"', '"sub/x.txt"'],
  W: ['"ant"', '"bee"', '"cat"', '"dog"', '"eel"', '"fox"', '"gnu"'],
};

const STATEMENTS = [
  // Rebinding and aliasing
  [
    "$V = [$E]",
    "$V = $L",
    "$V = list($L)",
    "$V = [$L, $E]",
    "$N = $E",
    "$N += $E",
    "$V = $L + [$E]",
    "$V, $V = $L, $L",
  ],
  [
    'd = {"k": $L}',
    'd["k"] = $L',
    "d = dict(d)",
    "if $N > 1:\n    $V = [$E]",
    "for $N in range($E // 1 % 3 and 2): pass",
  ],
  ["del $V\n$V = []", "try:\n    del extra\nexcept NameError:\n    extra = $E"],
  // Mutation
  ["$L.append($E)", "$L.append($E)", "$V += [$E]", "$L.reverse()", "$L.clear()", "$L[:] = $L[:1]", "$L.append($L)"],
  ["d[$W] = $E", "s.add($W)", "s.discard($W)", "s = s | {$W, $W}", "s.update([$W, $W, $W])", "print(s and s.pop())"],
  // Functions and closures
  [
    "def $F():\n    return $E",
    "def $F():\n    $L.append($E)\n    return $E",
    "def $F(seen=[]):\n    seen.append($E)\n    return len(seen)",
  ],
  [
    "def $F():\n    global m\n    m += 1\n    return m",
    "$F = counter($E)",
    "$F = lambda held=$L: len(held)",
    "$F = $F",
  ],
  ["@functools.cache\ndef $F():\n    return $E", "$F = $O.bump", "$N = $F()", "print($F())", "$L.append($F())"],
  // Classes
  [
    "class K(Base):\n    shared = [$E]\n    def bump(self):\n        self.items.append($E)\n        return len(self.items)",
  ],
  ["$O = K($L)", "$O = K([])", "$O = $O", "$O.items = $L", "$O.bump()", "K.shared = $L", "Base.made += $E"],
  // Iterators
  ["it = iter($L)", "it = (x for x in $L)", "it = ticks()", "print(next(it, None))", "$L.append(next(it, 0))"],
  // Interpreter state
  [
    "random.seed($E)",
    "$N = random.randint(0, 9)",
    "random.shuffle($L)",
    'os.environ["SHIFT"] = $W',
    'print(os.getenv("SHIFT"))',
  ],
  ["math.tau = $E", "print(math.tau)", 'print(eval("m + n"))', 'exec("n = " + str($E))'],
  // Files
  [
    "Path($P).write_text(str($E))",
    'with open($P, "a") as out:\n    out.write($W)',
    "print(Path($P).exists() and Path($P).read_text())",
  ],
  [
    'os.makedirs("sub", exist_ok=True)',
    "Path($P).unlink(missing_ok=True)",
    'print(sorted(os.listdir(".")))',
    "os.replace($P, $P)",
  ],
  ['$N = int(Path("in.txt").read_text())', 'shutil.rmtree("sub", ignore_errors=True)', 'log = open("kept.txt", "a")'],
  ["log.write($W)", "log.flush()", "import helper\n$N = helper.step()", "import helper\nhelper.calls = $L"],
  // Output and failure
  ["print($L)", "print($L is $L, $N)", "print(s, d)", "assert $N != 2", "1 / ($N - 1)", "raise ValueError"],
].flat();

const helper = (size: number) =>
  `calls = []\ndef step():\n    calls.append(${size})\n    return len(calls) * ${size}\n`;

/** Objects go by their classes and attributes, since their own `repr` shows an address. */
const VARIABLES = `
for _name, _value in sorted(globals().items()):
    if not _name.startswith("_"):
        _plain = type(_value) in (list, dict, set, int, float, bool)
        _own = isinstance(_value, Base)
        print(_name, type(_value).__name__, sorted(_value) if type(_value) is set else _value if _plain else _own and vars(_value))`;

export const python: Language = {
  variables: VARIABLES,
  prelude: [
    "import functools, math, os, random, shutil\nfrom pathlib import Path\nrandom.seed(0)",
    [
      "def counter(start):\n    def step():\n        nonlocal start\n        start += 1\n        return start\n    return step",
      "def ticks():\n    while True:\n        yield m",
      "class Base:\n    made = 0\n    def __init__(self, items):\n        self.items = items\n        Base.made += 1",
      "class K(Base):\n    shared = []\n    def bump(self):\n        return 0",
    ].join("\n"),
    'a, b, c, d, s, m, n = [1], [2], [], {"k": []}, {"ant"}, 1, 2\nf = g = lambda: 0\no, p, it = K([]), K([]), iter([5, 6])',
    'log = open("kept.txt", "w")',
  ],
  report: [
    "print(a, b, c, d, s, m, n, o.items, p.items, K.shared, Base.made, f is g, o is p, isinstance(o, K))",
    'lists = [a, b, c, d["k"], o.items, p.items, K.shared]',
    "print([[x is y for x in lists] for y in lists], f(), g(), next(it, None), random.random())",
  ].join("\n"),
  step: stepsFrom(STATEMENTS, HOLES),
  crash: 'open("half.txt", "w").close()\nos._exit(3)',
  inputs: { "in.txt": ["1", "2", "30"], "helper.py": [helper(1), helper(2)] },
};
