// A copy's blobs are a header, the tape's shells and body, and the content of each ArrayBuffer.
import type { Location } from "../../protocol.js";
import type { Recipe } from "../source/survey.js";
import { revive } from "../values/revive.js";
import { type Surroundings, scan } from "../values/scan.js";
import { FORMAT } from "../values/tape.js";
import type { NewCopy } from "./commit.js";
import { type Copies, isDefinition } from "./copies.js";
import { describeMembers, scanner } from "./fingerprint.js";

interface Header {
  readonly format: number;
  readonly members: readonly { location: Location; tag: string; fingerprint: string | null }[];
  readonly links: readonly Location[];
  /** Of the built-in objects that it refers to. */
  readonly roots: readonly string[];
  readonly recipes: readonly Recipe[];
}

/** Absent if the copy cannot be seen into, or is larger than `limit` bytes. */
export function save({ copy, values }: NewCopy, around: Surroundings, limit: number): Uint8Array[] | undefined {
  if (values.some((value) => !value.scan?.canBeSaved)) return undefined;
  const members = [...copy.members.values()];
  const own = members.filter(({ location }) => isDefinition(location)).map(({ value }) => value);
  const whole =
    values.length === 1
      ? values[0]?.scan
      : scan(
          members.map(({ value }) => value),
          own,
          around,
        );
  if (!whole) return undefined;
  const size = [...whole.shells, ...whole.body, ...whole.buffers].reduce((sum, { length }) => sum + length, 0);
  if (size > limit) return undefined;
  const header: Header = {
    format: FORMAT,
    members: members.map(({ location, tag, fingerprint }) => ({ location, tag, fingerprint })),
    links: copy.links,
    roots: [...whole.roots],
    recipes: whole.recipes,
  };
  return [
    Buffer.from(JSON.stringify(header)),
    Buffer.concat(whole.shells),
    Buffer.concat(whole.body),
    ...whole.buffers,
  ];
}

export function readHeader([first]: readonly Uint8Array[]): Header {
  const header = JSON.parse(new TextDecoder().decode(first)) as Header;
  if (header.format !== FORMAT) throw new Error("it was saved in another format");
  return header;
}

/** Makes a copy live. The roots and links of its header must be at hand. Throws if it does not come back the same. */
export function restore(token: string, blobs: readonly Uint8Array[], copies: Copies, around: Surroundings): void {
  const { members, links, recipes } = readHeader(blobs);
  const [, shells = new Uint8Array(), body = new Uint8Array(), ...buffers] = blobs;
  const definitions = members.map(({ location }) => location).filter(isDefinition);
  const linked = (location: Location): unknown => {
    const value = copies.definition(location);
    if (value === undefined) throw new Error(`it needs ${location}, which is not live`);
    return value;
  };

  const attempt = (): void => {
    const existing = members.map(({ location }) => copies.definition(location));
    const values = revive({ recipes, shells, body, buffers }, existing, { ...around, linked });
    members.forEach(({ location }, at) => {
      if (isDefinition(location)) copies.define(location, values[at]);
    });
    const scanOne = scanner(around);
    const found = describeMembers(
      members.map(({ location, tag }, at) => scanOne(location, { tag, value: values[at] })),
      new Set(),
    );
    if (members.some(({ location, fingerprint }) => found.get(location)?.fingerprint !== fingerprint)) {
      throw new Error("it did not come back as it was saved");
    }
    copies.add({ token, members: found, links });
  };

  // Going back to another version of a definition in place keeps its instances live, also those that have no
  // saved form. That fails if, say, it has been frozen since.
  const isInPlace = definitions.some((location) => copies.definition(location) !== undefined);
  for (const location of definitions) copies.vacate(location);
  try {
    attempt();
  } catch (error) {
    for (const location of definitions) copies.define(location, undefined);
    if (!isInPlace) throw error;
    attempt();
  }
}
