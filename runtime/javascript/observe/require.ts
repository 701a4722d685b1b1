// CommonJS. Node's own loader does the work, but its cache is a proxy over locations: `module:` for each file of
// the workspace and `package:` for each installed package. So loading is undone and repeated like any other change.
import Module, { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import process from "node:process";
import { types } from "node:util";
import type { Location } from "../../protocol.js";
import { openModule } from "../source/module-scope.js";
import type { Access } from "../state/access.js";
import { subjectOf } from "../state/copies.js";
import type { Effects } from "./effects.js";
import { type HookState, intercept, type StateTracker } from "./hook-state.js";
import type { Paths } from "./paths.js";
import { packageOf, probe } from "./probes.js";

const loader = Module as unknown as {
  _cache: object;
  _pathCache: object;
  _resolveFilename(request: string, parent: unknown): string;
};
const { basename, dirname, isAbsolute, relative, resolve } = path;

/** What Node tries after a relative name. It looks for them where no hook can see. */
const CANDIDATES = ["", ".js", ".json", ".node", "/package.json", "/index.js", "/index.json"];

/** The loaded files of one package. Nothing can see into this. */
class Package {
  readonly files = new Map<string, unknown>();
}

const isCommonJs = (module: unknown): module is Module =>
  typeof module === "object" && module !== null && "exports" in module;

export class Require implements StateTracker {
  readonly require: NodeJS.Require;
  /** Called by the first statement of the module that is loading. */
  onScope: (scope: () => unknown[]) => void = () => {};
  readonly #hookState: HookState;
  readonly #paths: Paths;
  readonly #effects: Effects;
  readonly #stateless: ReadonlySet<string>;
  readonly #instrumented = new Set<string>();
  /** What stateless packages have loaded, which stays for the life of the process. */
  readonly #permanent = new Package();
  readonly #versions = new Map<string, string>();
  #loadingPermanent = 0;
  /** The workspace's modules that this step has loaded or used. */
  readonly #inHand = new Map<string, Module>();
  /** ES modules that `require` has given to Node's own loader, which never forgets one. */
  readonly #native = new Set<string>();

  constructor(
    hookState: HookState,
    hooks: { paths: Paths; effects: Effects },
    main: string,
    stateless: readonly string[],
  ) {
    this.#hookState = hookState;
    this.#paths = hooks.paths;
    this.#effects = hooks.effects;
    this.#stateless = new Set(stateless);
    loader._cache = this.#createCache(loader._cache);
    hookState.builtins.name("require.cache", loader._cache);
    this.require = createRequire(main);

    intercept(Module, "_load", ([request, parent], invoke) => {
      if (typeof request !== "string" || !hookState.access) return invoke();
      if (isBuiltin(request)) return hookState.hook(() => this.builtin(request));
      hookState.hook((access) => this.noteLookup(request, (parent as Module | undefined)?.filename ?? main, access));
      const file = loader._resolveFilename(request, parent);
      return this.isStateless(file) ? this.loadPermanent(file, invoke) : this.#load(file, invoke);
    });
    intercept(Module.prototype, "_compile", ([source, file, ...rest], invoke, module) => {
      const opened = hookState.hook(() => {
        if (packageOf(hookState.workspace, `${file}`) !== undefined) return undefined;
        hookState.functions.distrust(`${source}`);
        return openModule(`${source}`);
      });
      if (!opened) return invoke();
      let scope: (() => unknown[]) | undefined;
      this.onScope = (given) => {
        scope = given;
      };
      const result = invoke([opened.source, file, ...rest]);
      const isNamed = (value: unknown) => hookState.builtins.pathOf(value) !== undefined;
      hookState.hook(
        () => scope && hookState.functions.adoptModule(opened.codes, scope, (module as Module).exports, isNamed),
      );
      return result;
    });
    intercept(process, "getBuiltinModule", ([name], invoke) =>
      hookState.access && isBuiltin(`${name}`) ? hookState.hook(() => this.builtin(`${name}`)) : invoke(),
    );
    intercept(process, "dlopen", (_, invoke) => {
      hooks.effects.goUnhooked([], { lasting: true });
      return invoke();
    });
  }

  /** One of Node's modules, hooked and named. No step's hook may be active. */
  builtin(request: string): unknown {
    const name = request.replace(/^node:/, "");
    const exports: unknown = this.require(`node:${name}`);
    if (this.#instrumented.has(name)) return exports;
    this.#instrumented.add(name);
    this.#effects.instrument(name, exports, (other) => this.builtin(other));
    this.#hookState.builtins.add(`node:${name}`, exports);
    return exports;
  }

  noteLookup(request: string, from: string, access: Access): void {
    const { workspace } = this.#hookState;
    if (packageOf(workspace, from) !== undefined) return;
    const isPath = /^\.{1,2}(\/|$)/.test(request) || isAbsolute(request);
    const base = isPath ? resolve(dirname(from), request) : resolve(workspace, "node_modules", request);
    const endings = !isPath || /\.([cm]?js|json)$/.test(base) ? [""] : CANDIDATES;
    for (const ending of endings) this.#paths.read("stat", base + ending, access);
  }

  isStateless(file: string): boolean {
    const folder = packageOf(this.#hookState.workspace, file);
    return folder !== undefined && this.#stateless.has(folder.replace(/^.*node_modules\//, ""));
  }

  /** The exports of a stateless package count as built-in objects, under a name that includes its version. */
  loadPermanent<T>(file: string, load: () => T): T {
    const hookState = this.#hookState;
    const installed = `installed:${packageOf(hookState.workspace, file)}`;
    const version = hookState.aside((access) => {
      const fingerprint = access?.probes[installed] ?? probe(hookState.workspace, installed);
      if (access) access.probes[installed] = fingerprint;
      return fingerprint;
    });
    if ((this.#versions.get(installed) ?? version) !== version) this.#giveUp(`${subjectOf(installed)} was upgraded`);
    this.#versions.set(installed, version);
    this.#loadingPermanent++;
    try {
      const exports = load();
      const root = `package:${version}:${relative(hookState.workspace, file)}`;
      if (this.#loadingPermanent === 1) hookState.aside(() => hookState.builtins.add(root, exports));
      return exports;
    } finally {
      this.#loadingPermanent--;
    }
  }

  /** The loaded module of a file, of either format. */
  cached(file: string, access: Access): unknown {
    const holder = this.#holderOf(file, access);
    if (holder) return holder.files.get(file);
    const slot = this.#inHand.has(file) ? undefined : access.read(this.#locationOf(file));
    if (slot?.tag === "esm") return slot.value;
    const loaded = { filename: file, loaded: true, exports: slot?.value };
    if (slot) this.#inHand.set(file, Object.assign(new Module(file), loaded));
    return this.#inHand.get(file);
  }

  /** `undefined` unloads it. */
  cache(file: string, module: unknown, access: Access): void {
    const holder = this.#holderOf(file, access);
    if (module !== undefined) this.#paths.read("file", file, access);
    if (holder) {
      holder.files.set(file, module);
      return;
    }
    if (isCommonJs(module)) this.#inHand.set(file, module);
    else this.#inHand.delete(file);
    access.writes.set(this.#locationOf(file), module && !isCommonJs(module) ? { tag: "esm", value: module } : null);
  }

  begin(): void {
    loader._pathCache = Object.create(null);
    this.#loadingPermanent = 0;
  }

  end(access: Access): void {
    const modules = [...this.#inHand];
    this.#inHand.clear();
    for (const [file, { exports }] of modules) {
      const slot = access.read(this.#locationOf(file));
      if (slot && Object.is(slot.value, exports)) continue;
      access.writes.set(this.#locationOf(file), { tag: "commonjs", value: exports });
    }
  }

  #load(file: string, invoke: () => unknown): unknown {
    const hookState = this.#hookState;
    if (this.#native.has(file) && !hookState.hook((access) => this.cached(file, access))) {
      this.#giveUp(`${basename(file)} is an ES module, which \`require\` cannot load anew`);
    }
    const exports = invoke();
    if (types.isModuleNamespaceObject(exports)) {
      this.#native.add(file);
      // Its imports are read where no hook can see.
      if (packageOf(hookState.workspace, file) === undefined) hookState.access?.reads.add("file:*");
    }
    return exports;
  }

  #giveUp(why: string): void {
    this.#hookState.spoiled = why;
    this.#hookState.access?.lack("state:modules");
  }

  #locationOf(file: string): Location {
    return `module:${this.#paths.inside(file) ?? file}`;
  }

  #holderOf(file: string, access: Access): Package | undefined {
    const name = packageOf(this.#hookState.workspace, file);
    if (name === undefined) return undefined;
    if (this.#loadingPermanent > 0 || this.isStateless(file)) return this.#permanent;
    const known = access.read(`package:${name}`)?.value as Package | undefined;
    const value = known ?? new Package();
    if (!known) access.writes.set(`package:${name}`, { tag: "package", value });
    return value;
  }

  #createCache(own: object): object {
    const hookState = this.#hookState;
    const get = (key: PropertyKey): unknown =>
      hookState.aside((access) => {
        if (typeof key !== "string" || !isAbsolute(key)) return undefined;
        const module = access ? this.cached(key, access) : (this.#permanent.files.get(key) ?? Reflect.get(own, key));
        return isCommonJs(module) ? module : undefined;
      });
    const put = (key: PropertyKey, module: unknown): true => {
      const file = String(key);
      hookState.aside((access) =>
        access ? this.cache(file, module, access) : this.#permanent.files.set(file, module),
      );
      return true;
    };
    const list = (access: Access): string[] => {
      const earlier = access.list("module").map((one) => resolve(hookState.workspace, subjectOf(one)));
      return [...new Set([...earlier, ...this.#inHand.keys()])];
    };
    return new Proxy(Object.create(null), {
      get: (_, key) => get(key),
      has: (_, key) => get(key) !== undefined,
      set: (_, key, module) => put(key, module),
      deleteProperty: (_, key) => put(key, undefined),
      ownKeys: () => hookState.hook(list) ?? [],
      getOwnPropertyDescriptor: (_, key) =>
        get(key) ? { value: get(key), writable: true, enumerable: true, configurable: true } : undefined,
    });
  }
}
