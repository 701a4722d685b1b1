// The cost of a step to a program in Python: through the client and its private server, and through ipykernel.
import { IPYKERNEL, withContenders } from "./contenders.mjs";
import { checkOutputs, takeTurns, target } from "./measure.mjs";

const CLIENT = "stepgraph from Python";
const [EARLIER, PER_TURN] = [100, 20];

export function client(context) {
  return withContenders([CLIENT, IPYKERNEL], context, async (contenders) => {
    const append = async (contender, n) => (await contender.append(contender.stepsOf(`x${n} = x0 + ${n}`))).ms;
    for (const contender of contenders) {
      await contender.open({ steps: contender.stepsOf("x0 = 1") });
      for (let n = 1; n < EARLIER; n++) await append(contender, n);
    }
    const [ours, base] = await takeTurns(contenders, context.rounds, async (contender, round) => {
      const samples = [];
      for (let n = 0; n < PER_TURN; n++) samples.push(await append(contender, EARLIER + round * PER_TURN + n));
      return samples;
    });
    for (const contender of contenders) {
      const steps = contender.stepsOf(`print(x${EARLIER})`);
      checkOutputs(contender.name, (await contender.append(steps)).steps, [
        { id: steps[0].id, stdout: `${EARLIER + 1}\n` },
      ]);
    }
    const work = `\`add_step\` + \`run\` of a trivial step from Python, after ${EARLIER}`;
    return [target(work, { ours, base, against: IPYKERNEL, limit: 1 })];
  });
}
