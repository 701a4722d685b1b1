// Cutting a step's source below a line, and joining the results of the two parts.
import type { Location, Ran } from "../../../runtime/protocol.js";

const linesOf = (source: string) => source.split(/\r\n|\r|\n/);

export const headOf = (source: string, line: number): string => linesOf(source).slice(0, line).join("\n");

/** Its lines keep their numbers. With `pass` first, a string at its start is no docstring. */
export const tailOf = (source: string, line: number): string =>
  `pass${"\n".repeat(line)}${linesOf(source).slice(line).join("\n")}`;

const membersOf = ({ copies }: Ran) => copies.flatMap(({ members }) => members);
const changedBy = (ran: Ran) => membersOf(ran).flatMap(({ location, incidental }) => (incidental ? [] : [location]));

export const writtenBy = (ran: Ran): Set<Location> =>
  new Set([...ran.removed, ...membersOf(ran).map(({ location }) => location)]);

/** As one execution of both would have been reported. If the tail failed, nothing of the head is kept either. */
export function joinResults(head: Ran, tail: Ran): Ran {
  const [written, changed, removed] = [writtenBy(head), new Set(changedBy(head)), new Set(tail.removed)];
  const both = {
    ...tail,
    reads: [...new Set([...head.reads, ...tail.reads.filter((location) => !written.has(location))])],
    probes: { ...head.probes, ...tail.probes },
    effects: [...new Set([...head.effects, ...tail.effects])].sort(),
    unrepeatable: head.unrepeatable ?? tail.unrepeatable,
    durationMs: head.durationMs + tail.durationMs,
  };
  if (tail.failed) return { ...both, changed: [...new Set([...changed, ...head.removed, ...tail.changed])] };
  // If both parts wrote a location, its value comes from the tail and its place in the order from the head.
  const copies = [
    ...head.copies.map((copy) => ({ ...copy, members: copy.members.filter(({ location }) => !removed.has(location)) })),
    ...tail.copies.map((copy) => ({
      ...copy,
      members: copy.members.map((member) =>
        changed.has(member.location) ? { ...member, incidental: undefined } : member,
      ),
    })),
  ];
  return { ...both, copies, removed: [...new Set([...head.removed, ...removed])] };
}
