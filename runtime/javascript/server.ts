// The JavaScript kernel: the requests of runtime/protocol.ts. docs/javascript.md says what steps can count on.
import fs from "node:fs";
import path from "node:path";
import { messageOf } from "../../src/base/errors.js";
import type { Channel, Server } from "../node/channel.js";
import type { Method, Reply, Requests } from "../protocol.js";
import { Executor } from "./execute.js";
import { plainValue } from "./observe/bindings.js";
import { HookState } from "./observe/hook-state.js";
import { Hooks } from "./observe/hooks.js";
import { probe, VERSION } from "./observe/probes.js";
import { isTraced } from "./observe/tracing.js";
import { convert, summarize } from "./present.js";
import { foresee } from "./state/needs.js";
import { readHeader, restore } from "./state/saving.js";
import { analyzeStep } from "./step.js";

type Handlers = {
  readonly [M in Exclude<Method, "configure" | "holdings" | "statements" | "resume" | "standby">]: (
    params: Requests[M],
    parts: readonly Uint8Array[],
  ) => Reply<M> | Promise<Reply<M>>;
};

export function createServer(channel: Channel): Server {
  let handlers: Handlers | undefined;
  return {
    handle(method, params, parts) {
      if (method === "configure") {
        handlers = configure(channel, params as Requests["configure"]);
        return { version: VERSION, traced: isTraced };
      }
      if (!handlers) throw new Error(`The request ${method} came before configure.`);
      if (method === "holdings" || method === "statements" || method === "resume" || method === "standby")
        throw new Error(`The request ${method} is for a Python kernel.`);
      return handlers[method](params as never, parts);
    },
  };
}

function configure(channel: Channel, settings: Requests["configure"]): Handlers {
  const hookState = new HookState(channel, settings.workspace);
  const hooks = new Hooks(hookState, settings);
  const executor = new Executor(hooks, settings);
  const { copies, workspace } = hookState;
  return {
    analyze: ({ source }) => analyzeStep(source).analysis,
    probe: ({ locations }) => ({
      fingerprints: Object.fromEntries(locations.map((one) => [one, probe(workspace, one)])),
    }),
    packages: () => ({ packages: installedPackages(workspace) }),

    execute(request) {
      copies.update(request.view);
      return executor.execute(request);
    },

    async restore(request, parts) {
      const failed: Reply<"restore">["failed"] = [];
      const left = [...parts];
      for (const { token, blobs: count } of request.copies) {
        try {
          const blobs = left.splice(0, count);
          for (const root of readHeader(blobs).roots) await hooks.provide(root);
          restore(token, blobs, copies, hookState);
        } catch (error) {
          failed.push({ token, why: messageOf(error) });
        }
      }
      return { failed };
    },

    read({ view, name, form }) {
      copies.update(view);
      const location = `name:${name}`;
      const { missing } = foresee(copies, [location], "values");
      if (missing.length) return { kind: "missing", locations: [...missing] };
      try {
        const value = plainValue(copies.at(location)?.members.get(location) ?? { tag: "var", value: undefined });
        if (form === "value") return { kind: "value", value: convert(value, settings.nesting) };
        return { kind: "value", value: summarize(value) };
      } catch (error) {
        return { kind: "unconvertible", message: messageOf(error) };
      }
    },

    settle({ view }) {
      copies.update(view);
      copies.settle();
      return {};
    },
  };
}

function installedPackages(workspace: string): Reply<"packages">["packages"] {
  const root = path.join(workspace, "node_modules");
  const list = (folder: string) => (fs.existsSync(folder) ? fs.readdirSync(folder).sort() : []);
  const names = list(root).flatMap((name) =>
    name[0] === "@" ? list(path.join(root, name)).map((one) => `${name}/${one}`) : name,
  );
  return names.flatMap((name) => {
    try {
      return {
        name,
        version: String(JSON.parse(fs.readFileSync(path.join(root, name, "package.json"), "utf8")).version),
      };
    } catch {
      return [];
    }
  });
}
