import { readFileSync } from "node:fs";
import { packagePath } from "../../src/base/package-root.js";

/** `page` is a path from the repository's root. */
export const textOf = (page: string): string => readFileSync(packagePath(page), "utf8");

export const blocksOf = (page: string, language: string): string[] =>
  Array.from(
    textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\`$`, "gms")),
    ([, text]) => text as string,
  );
