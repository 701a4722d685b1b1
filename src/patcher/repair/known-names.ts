// The names that need no definition, and those whose import is beyond doubt.
import type { Language } from "../../../analyzers/analysis.js";

const words = (text: string): string[] => text.trim().split(/\s+/);

export const BUILTINS: Record<Language, readonly string[]> = {
  python: words(`
    abs all any bin bool bytearray bytes callable chr complex dict dir divmod enumerate filter float format frozenset
    getattr hasattr hash hex id input int isinstance issubclass iter len list map max min next object oct open ord pow
    print range repr reversed round set setattr slice sorted str sum super tuple type vars zip True False None
    Exception AssertionError IndexError KeyError RuntimeError TypeError ValueError`),
  javascript: words(`
    Array BigInt Boolean Date Error Infinity JSON Map Math NaN Number Object Promise RegExp Set String Symbol console
    isFinite isNaN parseFloat parseInt process structuredClone undefined`),
};

const PYTHON_MODULES = words(`
  abc argparse array ast asyncio base64 bisect calendar cmath collections contextlib copy csv dataclasses datetime
  decimal difflib enum fnmatch fractions functools glob gzip hashlib heapq hmac html inspect io itertools json logging
  math operator os pathlib pickle platform pprint queue random re secrets shlex shutil sqlite3 statistics string struct
  subprocess sys tarfile tempfile textwrap threading time timeit tomllib traceback types typing unicodedata unittest
  uuid warnings zipfile zlib numpy pandas scipy sklearn matplotlib requests sympy torch yaml`);

const PYTHON_ALIASES = {
  np: "numpy",
  pd: "pandas",
  plt: "matplotlib.pyplot",
  mpl: "matplotlib",
  sns: "seaborn",
  nx: "networkx",
  tf: "tensorflow",
  px: "plotly.express",
  xr: "xarray",
};

/** Only names that one module is known for: `sqrt` and `mean` could come from several. */
const PYTHON_MEMBERS = {
  collections: "ChainMap Counter OrderedDict defaultdict deque namedtuple",
  copy: "deepcopy",
  dataclasses: "asdict dataclass",
  datetime: "timedelta timezone",
  decimal: "Decimal",
  enum: "Enum IntEnum",
  fractions: "Fraction",
  functools: "cached_property lru_cache partial reduce wraps",
  heapq: "heapify heappop heappush nlargest nsmallest",
  io: "BytesIO StringIO",
  itertools: "accumulate combinations islice permutations zip_longest",
  operator: "attrgetter itemgetter",
  pathlib: "Path",
  typing: "Any Callable Dict Iterable List NamedTuple Optional Tuple TypedDict Union",
};

const NODE_MODULES = words("assert fs os path util zlib");

/** In the program's own style. One that shows none may be a module or CommonJS, and gets the form that suits both. */
export function nodeImportFor(name: string, used: string, programCode: string): string | undefined {
  if (!NODE_MODULES.includes(name) || !(used.startsWith(".") || name === "assert")) return undefined;
  if (/^\s*(?:import|export)\s/m.test(programCode)) return `import ${name} from "node:${name}";`;
  const load = /\brequire\(/.test(programCode) ? "require" : "process.getBuiltinModule";
  return `const ${name} = ${load}("node:${name}");`;
}

/** `used` is what follows the name where it is used, such as `.now(` or `(`. */
export function pythonImportFor(name: string, used: string): string | undefined {
  const asModule = used.startsWith(".");
  // These modules hold a class or a function of their own name.
  const ownMember = name === "datetime" ? /^(?:\(|\.(?:now|utcnow|today|strptime|from\w+|combine)\b)/ : /^\(/;
  if (/^(?:datetime|pprint|glob|copy)$/.test(name) && ownMember.test(used)) return `from ${name} import ${name}`;
  if (asModule && PYTHON_MODULES.includes(name)) return `import ${name}`;
  const [, aliased] = Object.entries(PYTHON_ALIASES).find(([alias]) => alias === name) ?? [];
  if (asModule && aliased) return `import ${aliased} as ${name}`;
  const [home] = Object.entries(PYTHON_MEMBERS).find(([, members]) => words(members).includes(name)) ?? [];
  return home && `from ${home} import ${name}`;
}
