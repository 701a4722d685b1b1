// Answers in DABench's closed form: `@name[value]`, anywhere in the reply.

/** By name. */
export type Expected = Readonly<Record<string, string>>;

const TOLERANCE = 1e-6;

export const answerText = (expected: Expected): string =>
  Object.entries(expected)
    .map(([name, value]) => `@${name}[${value}]`)
    .join(" ");

function isSame(given: string, wanted: string): boolean {
  const isNumber = (text: string) => /^\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?\s*$/i.test(text);
  return (
    given.trim() === wanted.trim() ||
    (isNumber(given) && isNumber(wanted) && Math.abs(Number(given) - Number(wanted)) < TOLERANCE)
  );
}

/** What is wrong with a reply, if anything is. Of several values for one name, the last counts. */
export function checkAnswer(reply: string, expected: Expected): string | undefined {
  const valuesIn = (pattern: RegExp) => new Map([...reply.matchAll(pattern)].map(([, name, value]) => [name, value]));
  // DABench reads up to the first `]`, and some of its labels rely on that. A list has brackets of its own.
  const readings = [valuesIn(/@(\w+)\[((?:[^[\]\n]|\[[^[\]\n]*\])*)\]/g), valuesIn(/@(\w+)\[(.*?)\]/g)];
  const faults = Object.entries(expected).flatMap(([name, wanted]) => {
    const values = readings.flatMap((given) => given.get(name) ?? []);
    if (!values.length) return `The answer has no @${name}[…].`;
    return values.some((value) => isSame(value, wanted)) ? [] : `@${name} is ${values[0]}, not ${wanted}.`;
  });
  return faults.join(" ") || undefined;
}
