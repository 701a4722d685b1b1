"""Runs random control flow, and compares what it really loads and binds with what the analyzer says."""

import ast
import contextlib
import random
import sys
import textwrap
import warnings

from stepgraph_analyzer import analyze

NAMES = ("a", "b", "c")
EXPRESSIONS = [
    *("use(N)", "coin()", "fail()", "(N := 1)", "(E and E)", "(E or E)", "(E if E else E)", "(0 < E < E)", "f()"),
    *("[use(N) for N in items()]", "[(N := 1) for _ in items()]", "any(use(N) for _ in items())", "{E: E}"),
]
SIMPLE = ["N = 1", "N = 1", "E", "del N", "N = 1 if E else 2", "def f(): return use(N)", "class K: N = use(N)", "JUMP"]
COMPOUND = [
    *("if E:B", "if E:B\nelse:B", "if E:B\nelif E:B\nelse:B", "for N in items():L", "for N in range(2):L\nelse:B"),
    *("while coin() and E:L\nelse:B", "while True:\n  fail()L", "with swallow():B", "with swallow() as N:B"),
    *("try:B\nexcept Exception:B", "try:B\nexcept Exception as N:B\nelse:B", "try:B\nfinally:B"),
    *("match coin():\n  case 0:BB\n  case N if E:BB", "match E:\n  case 0:BB\n  case _:BB"),
]


def generate(rng, template, depth, in_loop):
    def block(in_loop, indent):
        choices = SIMPLE + (COMPOUND if depth else [])
        lines = [generate(rng, rng.choice(choices), depth - 1, in_loop) for _ in range(rng.randint(1, 3))]
        return "\n" + textwrap.indent("\n".join(lines), indent)

    holes = {
        "JUMP": lambda: rng.choice(["break", "continue", "raise KeyError"] if in_loop else ["raise KeyError"]),
        "Exception": lambda: "Exception",
        "BB": lambda: block(in_loop, "    "),
        "B": lambda: block(in_loop, "  "),
        "L": lambda: block(True, "  "),
        "N": lambda: rng.choice(NAMES),
        "E": lambda: generate(rng, rng.choice(EXPRESSIONS[: None if depth >= 0 else 4]), depth - 1, in_loop),
    }
    text = ""
    while template:
        hole = next((hole for hole in holes if template.startswith(hole)), None)
        text += holes[hole]() if hole else template[0]
        template = template[len(hole or " ") :]
    return text


class Earlier(str):
    """The value of a variable before the step: its own name."""


def run(code, rng):
    """The earlier values that were loaded, those still bound, and whether the code ended normally."""
    loaded, fuel = set(), iter(range(200))

    def use(value):
        if isinstance(value, Earlier):
            loaded.add(value)
        return rng.randint(0, 1)

    def fail():
        if next(fuel, None) is None:
            raise SystemExit
        return 1 / rng.randint(0, 4)

    names = {name: Earlier(name) for name in NAMES}
    names.update(use=use, fail=fail, coin=lambda: rng.randint(0, 1), items=lambda: range(rng.randint(0, 2)))
    names.update(f=lambda: 1, swallow=lambda: contextlib.suppress(Exception))
    ended = False
    with contextlib.suppress(Exception, SystemExit):
        exec(code, names)
        ended = True
    return loaded, {name for name in NAMES if isinstance(names.get(name), Earlier)}, ended


def check(count):
    """Returns the programs about which the analyzer is wrong."""
    warnings.simplefilter("ignore")
    rng, wrong = random.Random(1), []
    for _ in range(count):
        source = generate(rng, "if True:B", 2, False).removeprefix("if True:")
        source = textwrap.dedent(source) + f"\nuse({rng.choice(NAMES)})"
        # An endless loop whose `finally` swallows everything cannot be stopped.
        if "while True" in source and "finally" in source:
            continue
        found, code = analyze(ast.parse(source)), compile(source, "step", "exec")
        for _ in range(20):
            loaded, kept, ended = run(code, rng)
            unforeseen = loaded - found.reads - found.call_reads or set(NAMES) - kept - found.writes - found.call_writes
            if unforeseen or (ended and kept & found.sure_writes):
                wrong.append(source)
                break
    return sorted(wrong, key=len)[:3]


if __name__ == "__main__":
    print(*check(int(sys.argv[1])) or ["no differences"], sep="\n---\n")
