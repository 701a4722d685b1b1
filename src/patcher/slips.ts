// Common slips, each with the change that undoes it. variants.ts applies them to a step.
import type { Language } from "../../analyzers/analysis.js";

const groups = (...lists: string[]) => lists.map((list) => list.split(" "));

/** Operators and names that are written for one another. */
export const TOKENS = [
  ...groups("< <= > >=", "== !=", "=== !==", "+ - *", "* / **", "/ // %", "+= -= =", "and or", "&& ||", "& |", "@ *"),
  ...groups("True False", "true false", "break continue", "int float round", "list set", "list sorted", "min max"),
  ...groups("sum len", "sum mean median count nunique", "ceil floor round", "idxmin idxmax", "argmin argmax"),
  ...groups("append extend", "keys values items", "lower upper", "head tail", "nlargest nsmallest", "pop popleft"),
  ...groups("map filter forEach", "find filter", "some every", "push unshift", "pop shift", "of in", "any all"),
  ...groups("split splitlines", "load loads", "dump dumps", "match search fullmatch", "search findall", "sin cos"),
  ...groups("float Decimal", "parseInt parseFloat Number", "vstack hstack column_stack", "loc iloc", "slice splice"),
  ...groups("transform agg apply", "map flatMap", "find findIndex", "keys values entries", "first last", "add update"),
  ...groups("reader DictReader", "seconds days", "ffill bfill", "strip lstrip rstrip", "union intersection"),
  ...groups("isna notna", "cumsum cumprod sum", "radians degrees", "log log2 log10", "bisect_left bisect_right"),
  ...groups("std var", "median nanmedian", "mean nanmean", "toLowerCase toUpperCase", "permutations combinations"),
];

export const STRINGS = [
  [",", ", ", ";", " ", ":", "|", "=", "-", ">", "\\t", "\\n"],
  ...groups("left inner outer right", "w a", "w wb", "r rb", "sum mean count size", "first last", "s ms"),
];

/** Where a pattern matches, what is put in its place. `$&` and `$1` are as in `replace`, and `$?` is what was sought. */
export interface Rewrite {
  readonly pattern: RegExp;
  readonly by: readonly string[];
  readonly language?: Language;
  /** Only for an error whose message matches. */
  readonly when?: RegExp;
  /** The pattern is for the text of strings too. */
  readonly inStrings?: boolean;
}

const OPERAND = String.raw`[\w$.]+(?:\[[^\][]*\])?`;
const ABOUT_SIZE = /^(?:Index|Assertion|Key|Range)Error|length|size|shape|undefined/;

export const REWRITES: readonly Rewrite[] = [
  { pattern: /(?<=^[ \t]+\w\S*) = /gm, by: [" += "] },
  { pattern: /(?<=\bif \S+) in /g, by: [" not in "], language: "python" },
  { pattern: /\b(?:round|int)(?=\()/g, by: ["math.ceil"], language: "python" },
  { pattern: /(?<=[\w)\]]\[)-?\w+(?=\])/g, by: ["$&:", ":$&"], language: "python", when: /^(?:Type|Attribute)Error/ },
  { pattern: /(?<=\[):(-?\w+)(?=\])/g, by: ["$1:", "$1"], language: "python" },
  { pattern: /(?<=\[)(-?\w+):(?=\])/g, by: [":$1", "$1"], language: "python" },
  { pattern: /(?<=\bMath\.m(?:in|ax)\(|\.push\()(?=\w)/g, by: ["..."], language: "javascript" },
  { pattern: /(?<=\.sort\()(?=\))/g, by: ["(a, b) => a - b"], language: "javascript" },
  { pattern: /(?<!new )\b(?:Date|Map|Set)\(/g, by: ["new $&"], language: "javascript" },
  { pattern: /(?<=\bif \(?|=> )(?=[a-z])/g, by: ["!"], language: "javascript" },
  { pattern: /(?<=\bif )(?=\w)(?!not\b)/g, by: ["not "], language: "python" },
  { pattern: /(?<=lambda \w+: )(?=\w)/g, by: ["-"], language: "python" },
  {
    pattern: /(?<=\w\[)(?=[a-z][\w.]*(?:\(\)|\[\(~*\)\]\.\w+\(|\]))(?<=(?:df|loc|data)\[)/g,
    by: ["~"],
    language: "python",
  },
  {
    pattern: /\blen\([^()]*\)|\.length\b|(?<=\brange\((?:[^(),]+, )?)[a-zA-Z][\w.]*(?=\))/g,
    by: ["$& - 1", "$& + 1"],
    when: ABOUT_SIZE,
  },
  { pattern: /dict\.fromkeys\(([^()]+), *(\[\]|\{\}|set\(\))\)/g, by: ["{key: $2 for key in $1}"], language: "python" },
  { pattern: /(?<=(?:=|return) )([\w.]+)\.sort\(/g, by: ["sorted($1, "], language: "python" },
  { pattern: /(?<=(?:=|return) )([\w.]+)\.reverse\(\)/g, by: ["$1[::-1]"], language: "python" },
  { pattern: /(?<== )\((.* for .*)\)$/gm, by: ["[$1]"], language: "python" },
  { pattern: /^ {4}(?= {4,}return\b)/gm, by: [""], language: "python" },
  { pattern: new RegExp(String.raw`^(?=[\w.]+\((${OPERAND})[,)])`, "gm"), by: ["$1 = "], language: "python" },
  { pattern: new RegExp(`(${OPERAND}) ([-+]) (${OPERAND})(?= [*/] )`, "g"), by: ["($1 $2 $3)"] },
  {
    pattern: /\b(\w+)=([^,()=]+|\(~*\)), (\w+)=([^,()=]+|\(~*\))/g,
    by: ["$1=$4, $3=$2"],
    language: "python",
    when: /^KeyError/,
  },
  {
    pattern: /(?<=\bread_csv\(\s*[\w.]*(?:\((?:[^()]|\([^()]*\))*\))?)(?=[,)])/g,
    by: [", dtype=str", ', decimal=","', ", keep_default_na=False", ", index_col=0"],
    language: "python",
  },
  { pattern: /\baxis=\d(?=\))/g, by: ["$&, keepdims=True"], language: "python", when: /shape/ },
  {
    pattern: /(?<=\.(?:sum|mean|max|min|argmax|std|any|all)\()(?=\))/g,
    by: ["axis=1", "axis=0"],
    language: "python",
    when: /shape|dimension|scalar|float/,
  },
  { pattern: /\benumerate\((?:[^(),]|\([^()]*\))*(?=\))/g, by: ["$&, 1"], language: "python" },
  { pattern: /\bsorted\((?:[^()]|\([^()]*\))*(?=\))/g, by: ["$&, reverse=True"], language: "python" },
  { pattern: /\.split\(\(~*\)\)/g, by: [".split()", "$&[:2]", "$&[1:]"], language: "python" },
  {
    pattern: /\.split\(\(~*\)\)/g,
    by: ["$&.filter(Boolean)", "$&.slice(1)", "$&.map((one) => one.trim())"],
    language: "javascript",
  },
  {
    pattern: /^(\w+) = sqlite3\.connect\(.*\)$/gm,
    by: ["$&\n$1.row_factory = sqlite3.Row"],
    language: "python",
    when: /tuple|sequence/,
  },
  { pattern: /(?<=\{\s*)(?=\(~*\): )/g, by: ['"$?": 1, ', '"$?": [], '], language: "python", when: /^KeyError/ },
  { pattern: /(?<=\{\s*)(?=(?:\w+|\(~*\)): |\.\.\.)/g, by: ['"$?": [], '], language: "javascript" },
  { pattern: /(?<=\[)(?:A-Z|a-z|0-9|\\w|\\d)/g, by: ["-$&", "$&A-Za-z.", "$&\\d_ "], inStrings: true },
  { pattern: /(?<![[\\])\\[wd](?=[+*])/g, by: ["[-.$&]"], inStrings: true },
  { pattern: /(?<!LEFT )\b(?:INNER )?JOIN\b/g, by: ["LEFT JOIN"], inStrings: true },
  { pattern: /%([dm])(\W)%([dm])/g, by: ["%$3$2%$1"], inStrings: true },
];

/** A call or a conversion that is left out. */
interface Omission {
  readonly language: Language;
  /** Only for an error whose message matches. */
  readonly when: RegExp;
  /** Templates, in which `$` is the operand. */
  readonly by: string;
  /** The types that it suits, for an operand whose type is known. */
  readonly of: RegExp;
}

export const TABLE = /^(?:Series|DataFrame|ndarray)$/;
const TEXT = /^str(?:ing)?$/;
const SCALAR = /^(?:str|string|int|float\d*)$/;
const ANY = /^/;
const ABOUT_TEXT = /^(?:Key|Assertion|Value|Index)Error|None|NA/;

const omitted = (language: Language, rows: readonly [RegExp, RegExp, string][]): Omission[] =>
  rows.map(([when, of, by]) => ({ language, when, of, by }));

export const OMISSIONS: readonly Omission[] = [
  ...omitted("python", [
    [/\bstr(?:ing)?\b/, SCALAR, "float($) str($)"],
    [/\b(?:str|string|float)\b|^(?:Key|ZeroDivision|Assertion)Error|empty/, SCALAR, "int($)"],
    [/\bstr(?:ing)?\b|dtype/, TABLE, "$.astype(float)"],
    [/^KeyError/, /^int/, "str($)"],
    [/date|time/i, /date|time/i, "$.date() $.days $.total_seconds()"],
    [/date|time|\.dt\b/i, TABLE, "$.dt.days pd.to_datetime($)"],
    [/\b(?:method|function)\b/, /method|function/, "$()"],
    [/unhashable|\btuple\b/, /list|tuple|set/, "tuple($) list($)"],
    [/\blist\b.*\bset\b|\bset\b.*\blist\b/, /list/, "set($)"],
    [/shape|dimension|aligned/, TABLE, "$.T $.ravel()"],
    [/^KeyError|'Series'/, TABLE, "$.reset_index()"],
    [ABOUT_TEXT, TEXT, "$.strip() $.lower() $.upper()"],
    [ABOUT_TEXT, TABLE, "$.str.strip() $.str.lower()"],
    [/^AssertionError/, /list|dict|set|Frame|array/, "$.copy()"],
    [/^AssertionError|\b(?:NaN|NA|nan)\b/, TABLE, "$.dropna() $.fillna(0) $.drop_duplicates()"],
    [
      /generator|iterator|\b(?:map|filter|zip|set|dict_\w+)\b|empty|^Assertion/,
      /^(?!int|float|str$)/,
      "list($) sorted($)",
    ],
    [/unpack|^TypeError|sequence/, /dict|Counter/i, "$.items() $.values()"],
    [/unpack|^TypeError|sequence/, /list|tuple/, "$[0]"],
  ]),
  ...omitted("javascript", [
    [ANY, TEXT, "Number($) $.trim() $.toLowerCase() $.toUpperCase()"],
    [ANY, /^(?:Array|Map|Set)/, "[...$] $.map(Number)"],
  ]),
];
