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
    given === wanted || (isNumber(given) && isNumber(wanted) && Math.abs(Number(given) - Number(wanted)) < TOLERANCE)
  );
}

/** What is wrong with a reply, if anything is. Of several values for one name, the last counts. */
export function checkAnswer(reply: string, expected: Expected): string | undefined {
  // A value may be a list, with brackets of its own.
  const found = reply.matchAll(/@([^\s@[\]]+)\[((?:[^[\]\n]|\[[^[\]\n]*\])*)\]/g);
  const given = new Map([...found].map(([, name = "", value = ""]) => [name, value]));
  const faults = Object.entries(expected).flatMap(([name, wanted]) => {
    const value = given.get(name);
    if (value === undefined) return `The answer has no @${name}[…].`;
    return isSame(value, wanted) ? [] : `@${name} is ${value}, not ${wanted}.`;
  });
  return faults.join(" ") || undefined;
}
