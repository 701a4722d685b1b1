// The evidence against a step that lies in the values it was given and left behind.
import { isDeepStrictEqual } from "node:util";
import { bearingOf, type Clue, clue, type Evidence, type Finder, withCalled } from "./evidence.js";
import { groupBy } from "./group-by.js";
import { termsIn } from "./outline.js";
import { signs } from "./signs.js";
import { ASIDE, choicesIn, type Link } from "./slice.js";
import { isAlike } from "./spelling.js";
import { isText, isUnder, sizeOf, type Value } from "./values.js";

type Known = Link & { readonly value: Value };

const known = (links: readonly Link[] = []): Known[] => links.filter((link): link is Known => link.value !== undefined);
const atFailure = ({ slice, failure }: Evidence): Known[] =>
  known(slice.roles.get(failure.step ?? "")?.inputs).filter(({ share }) => share > ASIDE);

/** Goes up the data flow for as long as an input is like this too. */
function firstLike({ slice }: Evidence, link: Known, isLike: (value: Value) => boolean): Known {
  for (let first = link; ; ) {
    const earlier = known(slice.roles.get(first.from)?.inputs).filter(({ value }) => isLike(value));
    const [nearest] = earlier.sort((a, b) => b.nearness - a.nearness);
    if (!nearest) return first;
    first = nearest;
  }
}

/** The steps that gave the values on the failing line their shapes and their fields. */
function* makers(evidence: Evidence): Iterable<Clue> {
  const links = atFailure(evidence);
  for (const link of links) {
    const { value, fields, share } = link;
    const isAsLarge = (other: Value) => other.summary.type === value.summary.type && sizeOf(other) === sizeOf(value);
    const shaper = firstLike(evidence, link, isAsLarge).from;
    const strength = share / Math.sqrt(links.length);
    yield* withCalled(evidence, clue(shaper, "gives-the-shape", strength));
    const size = sizeOf(value) ?? Infinity;
    const larger = known(evidence.slice.roles.get(shaper)?.inputs).find(
      (input) => input.value.summary.type === value.summary.type && (sizeOf(input.value) ?? 0) > size,
    );
    if (larger && evidence.failure.kind === "bad-index") {
      const why = `it is given ${sizeOf(larger.value)} items and leaves ${size}`;
      yield* withCalled(evidence, clue(shaper, "leaves-too-few", strength, why));
    }
    for (const field of fields) {
      const { from, name } = firstLike(evidence, link, ({ keys }) => keys.has(field));
      const why = `its \`${name}\` is the first to have ${JSON.stringify(field)}`;
      yield* withCalled(evidence, clue(from, "gives-the-field", share / Math.sqrt(fields.size), why));
    }
  }
}

/** A step with nothing to choose, whose result is just what it was given. */
function* copies({ slice, failure }: Evidence): Iterable<Clue> {
  for (const { id, inputs, outputs, reached } of slice.roles.values()) {
    const isCopy = ({ value }: Link) => known(inputs).some((input) => isDeepStrictEqual(input.value, value));
    const choices = choicesIn(reached.flatMap(({ lines }) => lines));
    if (id !== failure.step && outputs.length && choices <= 1 && outputs.every(isCopy)) yield clue(id, "copies");
  }
}

/** Where a key that was not found is to be had, where it was lost, and where something like it came in. */
function* missingKey(evidence: Evidence): Iterable<Clue> {
  const { sought, focus, slice, failure } = evidence;
  if (!sought || !/^missing-(?:key|attribute)$/.test(failure.kind)) return;
  const quoted = JSON.stringify(sought);
  const source = focus?.terms.has(sought) ? "named" : "computed";
  const holds = ({ value }: Known) => value.keys.has(sought);
  const lacking = atFailure(evidence).filter(
    ({ value }) => value.keys.size && !value.parts.some(({ text }) => text === sought),
  );
  for (const { from, share, name } of lacking)
    yield clue(from, `lacks-the-${source}-key`, share / Math.sqrt(lacking.length), `its \`${name}\` has no ${quoted}`);
  for (const { from } of known(slice.links).filter(holds)) yield clue(from, `holds-the-${source}-key`);

  const twinIn = (links: readonly Link[]) =>
    known(links)
      .flatMap(({ value }) => value.parts)
      .find((part) => isText(part) && isAlike(part.text, sought))?.text;
  for (const { id, inputs, outputs } of slice.roles.values()) {
    if (id === failure.step) continue;
    const bearing = bearingOf(evidence, id);
    if (known(inputs).some(holds) && !known(outputs).some(holds))
      yield* withCalled(
        evidence,
        clue(id, "loses-the-key", bearing, `its input has ${quoted} and its result does not`),
      );
    const twin = twinIn(inputs) === undefined ? twinIn(outputs) : undefined;
    if (twin !== undefined)
      yield* withCalled(
        evidence,
        clue(id, "brings-a-twin", bearing, `its result has ${JSON.stringify(twin)}, which is like ${quoted}`),
      );
  }
}

/** A table that has most of the texts that one step looks up in it, and the step that began it without the rest. */
function* shortTable(evidence: Evidence): Iterable<Clue> {
  const textsOf = (link: Known, key: boolean) =>
    [
      ...groupBy(
        link.value.parts.filter((part) => isText(part) && !!part.key === key),
        ({ field }) => field,
      ).values(),
    ].map((parts) => new Set(parts.map(({ text }) => text)));
  for (const role of evidence.slice.roles.values()) {
    const inputs = known(role.inputs).filter(({ share, nearness }) => share > ASIDE && nearness > 0.3);
    const columns = inputs.flatMap((link) => textsOf(link, false));
    for (const table of inputs) {
      for (const keys of textsOf(table, true)) {
        const [missing] = columns.flatMap((texts) => {
          const absent = [...texts].filter((text) => !keys.has(text));
          return absent.length <= 2 && texts.size - absent.length >= 2
            ? absent.filter((text) => text === evidence.sought)
            : [];
        });
        if (missing === undefined) continue;
        const isAsShort = ({ parts }: Value) => {
          const texts = new Set(parts.map(({ text }) => text));
          return !texts.has(missing) && [...keys].filter((key) => texts.has(key)).length > keys.size / 2;
        };
        const why = `it lists keys of \`${table.name}\`, but not ${JSON.stringify(missing)}`;
        yield clue(firstLike(evidence, table, isAsShort).from, "short-table", Math.sqrt(table.nearness), why);
      }
    }
  }
}

/** A key that a step brings in and no other step names may be a slip for one that they do. */
function* orphanKey(evidence: Evidence): Iterable<Clue> {
  const { slice, outline } = evidence;
  for (const { id, inputs, outputs } of slice.roles.values()) {
    const keys = new Set(known(outputs).flatMap(({ value }) => [...value.keys]));
    const added = [...keys].filter(
      (key) => outline.terms(id).has(key) && !known(inputs).some(({ value }) => value.keys.has(key)),
    );
    const orphans = added.filter((key) => outline.usersOf(key) === 1);
    if (orphans.length && (orphans.length < added.length || added.length <= 2)) {
      const why = `no other step uses its ${JSON.stringify(orphans[0])}`;
      yield clue(
        id,
        "orphan-key",
        bearingOf(evidence, id) / Math.sqrt(orphans.length),
        orphans.length === 1 ? why : undefined,
      );
    }
  }
}

/** A column that is the same in every row. */
function* constantField(evidence: Evidence): Iterable<Clue> {
  const isFlat = ({ value, fields }: Known) => {
    const cells = value.parts.filter((part) => !part.key && part.text && isUnder(part, fields));
    return [...groupBy(cells, ({ field }) => field).values()].some(
      (column) => column.length > 2 && column.every(({ text }) => text === column[0]?.text),
    );
  };
  for (const { id, inputs, outputs } of evidence.slice.roles.values()) {
    const flat = known(inputs).some(isFlat) ? undefined : known(outputs).find(isFlat);
    if (flat)
      yield* withCalled(
        evidence,
        clue(id, "constant", bearingOf(evidence, id), `\`${flat.name}\` repeats one value after it`),
      );
  }
}

/** The steps that define the classes of the values involved. */
function* classes({ slice, outline, failure }: Evidence): Iterable<Clue> {
  const message = failure.message.slice(0, 600);
  const aboutObjects = /attribute|field|instance|argument|not a function|hashable|serializ/i.test(message);
  for (const { value, to, share, nearness, name } of known(slice.links)) {
    for (const type of new Set(share > ASIDE ? value.parts.map((part) => part.type) : [])) {
      const step = outline.definerOf(type, to);
      if (step === undefined) continue;
      const why = `it defines \`${type}\`, a class in \`${name}\``;
      yield clue(step, "defines-a-class", nearness);
      if (aboutObjects && to === failure.step) yield clue(step, "defines-the-class-used", 1, why);
      if (termsIn(message).has(type)) yield clue(step, "defines-the-class-named", 1, why);
    }
  }
}

export const VALUE_CLUES: readonly Finder[] = [
  signs,
  makers,
  copies,
  missingKey,
  shortTable,
  orphanKey,
  constantField,
  classes,
];
