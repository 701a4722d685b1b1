// Taking turns, medians, and the rows that benchmarks return.

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The order of a round. Each round another goes first, so that a drift in the machine's speed favours none. */
export const turns = (players, round) => players.map((_, at) => players[(at + round) % players.length]);

/** Each player's median over the rounds. `play` gives one sample or several. */
export async function takeTurns(players, rounds, play) {
  const samples = new Map(players.map((player) => [player, []]));
  for (let round = 0; round < rounds; round++) {
    for (const player of turns(players, round)) samples.get(player).push(await play(player, round));
  }
  return players.map((player) => median(samples.get(player).flat()));
}

/** Throws unless each expected step printed what it should. */
export function checkOutputs(who, steps, expected) {
  const printed = new Map(steps.map(({ id, stdout }) => [id, stdout]));
  for (const { id, stdout } of expected) {
    if (printed.get(id) === stdout) continue;
    const [got, wanted] = [printed.get(id), stdout].map((text) => JSON.stringify(text));
    throw new Error(`Wrong result from ${who}: step ${id} printed ${got}, and not ${wanted}.`);
  }
}

export const figure = (value) =>
  value.toLocaleString("en-US", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** A row of the table of targets: `ours` may be `limit` times `base`, which `against` names. */
export function target(work, { ours, base, against, limit, unit = "ms" }) {
  const show = (value) => (value === undefined ? "not measured" : `${figure(value)} ${unit}`);
  const ratio = ours / base;
  const known = !Number.isNaN(ratio);
  return {
    table: "Targets",
    cells: {
      Work: work,
      stepgraph: show(ours),
      "Compared with": `${against}: ${show(base)}`,
      Ratio: known ? `${figure(ratio)}x` : "",
      Target: `${limit}x`,
      Holds: known ? (ratio <= limit ? "yes" : "**no**") : "unknown",
    },
  };
}

export function markdown(rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  const titles = [...new Set(rows.map(({ table }) => table))].sort((a, b) => (b === "Targets") - (a === "Targets"));
  const tables = titles.map((title) => {
    const own = rows.filter(({ table }) => table === title).map(({ cells }) => cells);
    const columns = [...new Set(own.flatMap(Object.keys))];
    const body = own.map((cells) => line(columns.map((column) => cells[column] ?? "")));
    return [`### ${title}`, "", line(columns), line(columns.map(() => "---")), ...body].join("\n");
  });
  return tables.join("\n\n");
}
