import type { Sample } from "../bench/sample.js";
import { oneLine, shortened } from "../report/text.js";

const WIDTH = 30;

/** A bar on a terminal. Elsewhere, a line for each sample that was not taken from the journal. */
export function progress(total: number, stream: NodeJS.WriteStream = process.stderr) {
  let [done, passed] = [0, 0];
  const bar = () =>
    `[${"#".repeat(Math.floor((WIDTH * done) / total)).padEnd(WIDTH, "-")}] ${done}/${total}, ${passed} passed`;
  if (stream.isTTY) stream.write(bar());
  return {
    add(sample: Sample, replayed: boolean): void {
      done++;
      if (sample.passed) passed++;
      const failure = sample.stages.find((stage) => !stage.passed)?.failure;
      const line = oneLine(`${sample.task} ${failure ? `failed. ${shortened(failure, 120)}` : "passed"}`);
      if (stream.isTTY) stream.write(`\r\x1b[K${failure && !replayed ? `${line}\n` : ""}${bar()}`);
      else if (!replayed) stream.write(`${bar()}: ${line}\n`);
    },
    end(): void {
      if (stream.isTTY) stream.write("\n");
    },
  };
}
