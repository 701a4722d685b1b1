import { test } from "vitest";
import { FAKES } from "./fakes/index.js";
import { longRun } from "./long-run.js";

test.each(FAKES.slice(0, 4).map((fake, at) => ({ name: fake.name, fake, stream: at % 2 === 0 })))(
  "a run of 20 turns completes on $name, streamed: $stream",
  ({ fake, stream }) => longRun(fake, { turns: 20, stream }),
);
