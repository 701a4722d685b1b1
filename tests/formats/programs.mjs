// The programs whose state the fixtures hold. `later` has steps that the stored program does not: each shows what a
// `once` step left, and is added after the state has been opened again.
const lines = (...all) => all.join("\n");

const PYTHON_KINDS = {
  plain: [
    lines(
      "import datetime, decimal, fractions, pathlib",
      "plain = {'total': total, 'big': 2 ** 70, 'text': 'naïve ✓', 'raw': b'\\x00\\xff', 'pair': (1.5, None), 3: [True]}",
      "when, price = datetime.datetime(2020, 1, 2, 3, 4), decimal.Decimal('1.10')",
      "third, where = fractions.Fraction(1, 3), pathlib.PurePosixPath('a/b')",
    ),
    "print(plain, when, price, third, where)",
  ],
  large: ["large = 'ab' * 17000", "print(len(large), large[-3:])"],
  sets: [
    "tags, frozen = {'b', 'a', 'c'}, frozenset([(1, 2)])\nholes = set(range(40))\nholes -= set(range(3, 37))",
    "print(list(tags), frozen, list(holes))",
  ],
  aliases: [
    "shared = [1]\nholder = {'first': shared, 'second': shared}\nring = []\nring.append(ring)",
    "shared.append(2)\nprint(holder, ring[0] is ring)",
  ],
  containers: [
    lines(
      "import collections, re",
      "counts, queue = collections.Counter('hello'), collections.deque([1, 2], maxlen=2)",
      "groups = collections.defaultdict(lambda: ['new'])",
      "Point = collections.namedtuple('Point', 'x y')",
      "point, word = Point(1, 2), re.compile(r'\\w+')",
    ),
    "queue.append(3)\nprint(counts['l'], queue, groups['k'], point, word.findall('a b'))",
  ],
  functions: [
    lines(
      "import functools",
      "def scale(x, by=2, *, plus=1):\n    return x * by * rate + plus",
      "def counter():\n    n = 0\n    def bump():\n        nonlocal n\n        n += 1\n        return n\n    return bump",
      "bump = counter()\nbump()",
      "triple, negate = functools.partial(scale, by=3), lambda x: -x",
    ),
    "print(scale(5), bump(), triple(1), negate(4))",
  ],
  classes: [
    lines(
      "import dataclasses, enum",
      "class Colour(enum.Enum):\n    RED = 1\n    BLUE = 2",
      "@dataclasses.dataclass\nclass Item:\n    name: str\n    colour: Colour = Colour.RED",
      "class Shape:\n    made = 0\n    def __init__(self):\n        Shape.made += 1\n    def area(self):\n        return 0",
      "class Square(Shape):\n    __slots__ = ('side',)\n    def __init__(self, side):\n        super().__init__()",
      "        self.side = side\n    @property\n    def size(self):\n        return super().area() + self.side ** 2",
      "item, square = Item('pen', Colour.BLUE), Square(3)",
    ),
    "print(item, item.colour is Colour.BLUE, square.size, isinstance(square, Shape), Square(2).size, Shape.made)",
  ],
  generators: [
    "import random\nrandom.seed(7)\nrandom.random()\ndice = random.Random(8)\ndice.random()",
    "print(random.random(), dice.random())",
  ],
  settings: [
    "import os, sys\ndecimal.getcontext().prec = 5\nos.environ['STAGE'] = 'second'\nsys.setrecursionlimit(1234)",
    "print(decimal.Decimal(1) / 3, os.environ['STAGE'], sys.getrecursionlimit())",
  ],
};

const DATA_KINDS = {
  arrays: [
    "grid = np.arange(12.0).reshape(3, 4) * rate\nrow, flipped = grid[1], grid.T[::-1]\nrecords = np.array([(1, 'a')], 'i4,U2')",
    "row[0] = -1\nprint(grid.tolist(), flipped[3].tolist(), records.dtype, records.tolist())",
  ],
  frames: [
    lines(
      "sales = source.assign(kind=pd.Categorical(['b', 'a', 'b'], ['b', 'a', 'z'], ordered=True))",
      "sales['day'] = pd.date_range('2020-01-01', periods=3, tz='UTC')",
      "sales['count'] = pd.array([1, None, 3], 'Int64')",
      "by_kind = sales.groupby(['kind', 'name'], observed=True)['price'].sum()",
    ),
    "print(sales.to_csv(), sales.dtypes.astype(str).tolist(), list(sales.kind.cat.categories), by_kind.to_dict())",
  ],
  model: ["model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])", "print(round(model.predict([[4]])[0], 6))"],
  figure: [
    lines(
      "figure, axes = plt.subplots(figsize=(1, 1), dpi=20)",
      "axes.plot([1, 4, 9])\naxes.set(title='squares', xticks=[], yticks=[])\nNone",
    ),
    "print(axes.get_title(), axes.lines[0].get_ydata().tolist(), plt.gcf() is figure, axes.figure is figure)",
  ],
  generators: [
    "np.random.seed(3)\nnp.random.rand()\nrng = np.random.default_rng(4)\nrng.random()\nNone",
    "print(np.random.rand(), rng.random())",
  ],
  settings: [
    lines(
      "np.set_printoptions(precision=2)\npd.set_option('display.max_rows', 7)",
      "plt.rcParams['lines.linewidth'] = 3.5\nsklearn.set_config(assume_finite=True)",
    ),
    lines(
      "print(np.array([1 / 3]), pd.get_option('display.max_rows'))",
      "print(plt.rcParams['lines.linewidth'], sklearn.get_config()['assume_finite'])",
    ),
  ],
};

const JAVASCRIPT_KINDS = {
  plain: [
    "const plain = { total, big: 2n ** 70n, when: new Date(0), tags: new Set('ba'), map: new Map([[1, /x/g]]) }",
    "console.log(plain.total, plain.big, plain.when.toISOString(), [...plain.tags], plain.map.get(1))",
  ],
  views: [
    "const bytes = new Uint8Array([1, 2, 3, 4]); const tail = bytes.subarray(2)",
    "tail[0] = 9; console.log(bytes.join())",
  ],
  functions: ["function scale(x) { return x * rate }", "console.log(scale(5))"],
  classes: [
    "class Square { constructor(side) { this.side = side } get area() { return this.side ** 2 } }\nconst square = new Square(3)",
    "console.log(square.area, square instanceof Square)",
  ],
};

/** Each kind is a `once` step, and a later step that shows its values. */
function withKinds(before, kinds, after = []) {
  const all = Object.entries(kinds);
  return {
    steps: [...before, ...all.map(([id, [source]]) => ({ id, source, once: true })), ...after],
    later: all.map(([id, [, source]]) => ({ id: `show-${id}`, source })),
  };
}

function python(extraSteps = []) {
  const before = [
    { id: "load", source: "prices = [int(line) for line in open('prices.txt')]" },
    { id: "total", source: "total = sum(prices) * rate\nprint('total', total)\n[total, 'euros']" },
    { id: "log", source: "with open('log.txt', 'a') as log:\n    log.write(' and the step\\'s')\ndel log" },
  ];
  const after = [
    {
      id: "shown",
      source: lines(
        "import sys\nprint('to stderr', file=sys.stderr)",
        "class Table:\n    def _repr_html_(self):\n        return '<b>bold</b>'\n    def __repr__(self):\n        return 'Table'",
        "Table()",
      ),
    },
    { id: "expected", source: "kept = 1\nraise KeyError('expected')", mayRaise: true },
    ...extraSteps,
    { id: "fails", source: "late = 1\nopen('draft.txt', 'w').write('a draft')\n1 / 0" },
    { id: "waits", source: "print(late)" },
  ];
  return {
    ...withKinds(before, PYTHON_KINDS, after),
    firstTotal: "total = 0",
    hang: lines(
      "with open('notes.txt', 'a') as f:\n    f.write(' half')\nopen('half.txt', 'w').write('half')",
      "print('hanging', flush=True)\nwhile True: pass",
    ),
  };
}

/** It is no `once` step, but it acted on the outside, and so is not replayed either. */
const outside = { id: "outside", source: "receipt = open('/tmp/stepgraph-receipt', 'w').write('sent')" };
const cpython = python([outside]);
cpython.later.push({ id: "show-outside", source: "print(receipt)" });

export const FILES = { "prices.txt": "10\n30\n", "log.txt": "mine", "notes.txt": "my notes" };

export const SESSIONS = {
  cpython: { runtime: "cpython", ...cpython },
  pyodide: { runtime: "pyodide", ...python() },
  "cpython-data": {
    runtime: "cpython",
    packages: ["numpy", "pandas", "matplotlib", "scikit-learn"],
    ...withKinds(
      [
        {
          id: "imports",
          source: lines(
            "import matplotlib.pyplot as plt, numpy as np, pandas as pd, sklearn",
            "from sklearn.linear_model import LinearRegression",
          ),
        },
        { id: "source", source: "source = pd.DataFrame({'name': ['x', 'y', None], 'price': [1.5, 2.0, 4.0]})" },
      ],
      DATA_KINDS,
    ),
  },
  javascript: {
    runtime: "javascript",
    ...withKinds([{ id: "total", source: "const total = 40 * rate" }], JAVASCRIPT_KINDS),
  },
};

const cell = (id, source, tags = []) => ({
  cell_type: "code",
  id,
  metadata: { tags },
  source,
  execution_count: null,
  outputs: [],
});

/** A notebook whose `once` cells have magics, so that their steps' sources are translations. */
export const notebook = (last) =>
  JSON.stringify({
    nbformat: 4,
    nbformat_minor: 5,
    metadata: {},
    cells: [
      cell("base", "base = 20"),
      cell("plain", "paid = base + 1\ndisplay(paid)", ["once"]),
      cell("timed", "%%time\nsent = base + 2", ["once"]),
      cell("line", "%time heard = base + 3", ["once"]),
      cell("last", last),
    ],
  });
