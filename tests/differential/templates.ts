import fc from "fast-check";

/** Steps of one to three statements, in which each `$X` is replaced by one of `holes.X`. */
export function stepsFrom(
  statements: readonly string[],
  holes: Readonly<Record<string, readonly string[]>>,
): fc.Arbitrary<string> {
  const statement = fc
    .tuple(fc.constantFrom(...statements), fc.array(fc.nat(62), { minLength: 4, maxLength: 4 }))
    .map(([text, picks]) => {
      let at = 0;
      const fill = (_: string, hole: string) => holes[hole]?.[(picks[at++] ?? 0) % holes[hole].length] ?? "";
      return text.replace(/\$([A-Z])/g, fill);
    });
  return fc.array(statement, { minLength: 1, maxLength: 3 }).map((lines) => lines.join("\n"));
}
