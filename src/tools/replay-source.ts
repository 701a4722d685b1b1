// The code with which an exported program answers its calls to tools from the record.
import type { SessionInfo } from "../session/types.js";

type Language = SessionInfo["language"];

export interface RecordedCall {
  /** The name by which the step called it. */
  readonly tool: string;
  readonly args: readonly unknown[];
  readonly named: Readonly<Record<string, unknown>>;
  readonly ok: boolean;
  /** The result, or the error's message. */
  readonly value: unknown;
}

const PYTHON = `# Tools answer with the results that were recorded for these arguments.
_recorded_calls = []


def _recorded_form(value):
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        value = value.to_dict("records")
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _recorded_form(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_recorded_form(item) for item in value]
    return "nan" if isinstance(value, float) and value != value else value


def _recorded_tool(name):
    def call(*args, **named):
        for index, (tool, given, ok, result) in enumerate(_recorded_calls):
            if tool == name and (given is None or _recorded_form(given) == _recorded_form([args, named])):
                del _recorded_calls[index]
                if ok:
                    return result
                raise RuntimeError(result)
        raise LookupError(f"No call to {name} with these arguments was recorded.")

    return call

`;

const JAVASCRIPT = `// Tools answer with the results that were recorded for these arguments.
let _recordedCalls = [];
const _recordedForm = (value) => JSON.stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item));
const _recordedTool = (name) => (...args) => {
  const matches = ([tool, given]) => tool === name && (!given || _recordedForm(given[0]) === _recordedForm(args));
  const index = _recordedCalls.findIndex(matches);
  if (index < 0) throw new Error("No call to " + name + " with these arguments was recorded.");
  const [[, , ok, result]] = _recordedCalls.splice(index, 1);
  if (ok) return result;
  throw new Error(result);
};`;

export function replaySource(tools: readonly string[], language: Language): string {
  const bind = (name: string) =>
    language === "python" ? `${name} = _recorded_tool("${name}")` : `globalThis.${name} = _recordedTool("${name}");`;
  return [language === "python" ? PYTHON : JAVASCRIPT, ...tools.map(bind)].join("\n");
}

export function recordsSource(calls: readonly RecordedCall[], language: Language): string {
  const rows = calls.map(({ tool, args, named, ok, value }) => {
    // Dates, sets and maps stand for several types of a step's, so such calls go by their order alone.
    const given = isExact([args, named]) ? [args, named] : null;
    return `    ${literal([tool, given, ok, value], language)},\n`;
  });
  return language === "python" ? `_recorded_calls = [\n${rows.join("")}]` : `_recordedCalls = [\n${rows.join("")}];`;
}

function isExact(value: unknown): boolean {
  if (value instanceof Date || value instanceof Set || value instanceof Map) return false;
  return (
    typeof value !== "object" || value === null || value instanceof Uint8Array || Object.values(value).every(isExact)
  );
}

function literal(value: unknown, language: Language): string {
  const python = language === "python";
  const inner = (item: unknown) => literal(item, language);
  const items = (list: Iterable<unknown>) => `[${Array.from(list, inner).join(", ")}]`;
  if (value === null || value === undefined) return python ? "None" : String(value);
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "boolean") return python ? (value ? "True" : "False") : String(value);
  if (typeof value === "bigint") return python ? String(value) : `${value}n`;
  if (typeof value === "number") {
    if (Object.is(value, -0)) return "-0.0";
    return python && !Number.isFinite(value) ? `float("${value}")` : String(value);
  }
  if (Array.isArray(value)) return items(value);
  if (value instanceof Uint8Array) return python ? `bytes(${items(value)})` : `new Uint8Array(${items(value)})`;
  if (value instanceof Set) return `${python ? "set" : "new Set"}(${items(value)})`;
  if (value instanceof Map) return `${python ? "dict" : "new Map"}(${items(value)})`;
  if (value instanceof Date) {
    const text = inner(value.toISOString().replace("Z", "+00:00"));
    return python ? `__import__("datetime").datetime.fromisoformat(${text})` : `new Date(${text})`;
  }
  const key = (name: string) => (!python && name === "__proto__" ? `[${inner(name)}]` : inner(name));
  return `{${Object.entries(value as object)
    .map(([name, item]) => `${key(name)}: ${inner(item)}`)
    .join(", ")}}`;
}
