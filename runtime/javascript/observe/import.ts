// ES modules. Node's own loader can never forget one, so they are linked here, and kept where `require` keeps its own.
import fs from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import vm from "node:vm";
import type { Access } from "../state/access.js";
import { isObject } from "../values/builtins.js";
import type { HookState } from "./hook-state.js";
import type { Paths } from "./paths.js";
import { packageOf } from "./probes.js";
import type { Require } from "./require.js";

const { existsSync, readFileSync } = fs;
const { basename, dirname, join } = path;
const { compileFunction, SourceTextModule, SyntheticModule } = vm;

export class Import {
  readonly #hookState: HookState;
  readonly #paths: Paths;
  readonly #require: Require;
  readonly #permanent = new Map<string, vm.Module>();
  /** Two graphs that share a module cannot be linked at once. */
  #linking: Promise<unknown> = Promise.resolve();

  constructor(hookState: HookState, paths: Paths, require: Require) {
    this.#hookState = hookState;
    this.#paths = paths;
    this.#require = require;
  }

  /** The evaluated module. `from` is the importing file. Restoring a value also loads modules, while no step runs. */
  async load(specifier: string, from: string): Promise<vm.Module> {
    const file = this.#resolve(specifier, from);
    const module = this.#find(file);
    const linker: vm.ModuleLinker = (next, { identifier }) => {
      const importer = fileURLToPath(identifier);
      return this.#find(this.#resolve(next, importer), this.#permanent.has(importer));
    };
    const linked = this.#linking.then(() => (module.status === "unlinked" ? module.link(linker) : undefined));
    this.#linking = linked.catch(() => {});
    await linked;
    if (module.status === "errored") throw module.error;
    if (module.status !== "evaluating") await this.#hookState.channel.interruptible(() => module.evaluate());
    if (isBuiltin(file)) this.#hookState.builtins.name(`import:${file}`, module.namespace);
    else if (module instanceof SourceTextModule && this.#require.isStateless(file)) {
      this.#require.loadPermanent(file, () => module.namespace);
    }
    return module;
  }

  meta(file: string): object {
    const resolve = (specifier: string): string => import.meta.resolve(specifier, pathToFileURL(file));
    return { dirname: dirname(file), filename: file, resolve, url: pathToFileURL(file).href };
  }

  /** An absolute path, or `node:name`. */
  #resolve(specifier: string, from: string): string {
    return this.#hookState.aside((access) => {
      if (isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
      const request = specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier;
      if (access) this.#require.noteLookup(request, from, access);
      const url = import.meta.resolve(specifier, pathToFileURL(from));
      const file = url.startsWith("file:") ? fileURLToPath(url) : url;
      if (isBuiltin(file) || existsSync(file)) return file;
      const message = `Cannot find module '${specifier}' imported from ${basename(from)}`;
      throw Object.assign(new Error(message), { code: "ERR_MODULE_NOT_FOUND" });
    });
  }

  /** What a module that stays for good imports has to stay too. */
  #find(file: string, isPermanent = this.#require.isStateless(file)): vm.Module {
    const module = this.#hookState.aside((given) => {
      const access = isPermanent || this.#require.isStateless(file) ? undefined : given;
      if (isBuiltin(file))
        return this.#permanent.get(file) ?? this.#keep(file, this.#wrap(this.#require.builtin(file)));
      const known = access ? this.#require.cached(file, access) : this.#permanent.get(file);
      if (known) return known instanceof SourceTextModule ? known : undefined;
      const source = /\.(json|cjs|node)$/.test(file) ? undefined : readFileSync(file, "utf8");
      if (source === undefined || !this.#isModule(file, source, access)) return undefined;
      const made = this.#compile(file, source);
      if (!access) return this.#keep(file, made);
      this.#require.cache(file, made, access);
      return made;
    });
    if (module) return module;
    const load = () => this.#require.require(file);
    const inStep = this.#hookState.access && !isPermanent;
    const exports = inStep ? this.#hookState.channel.interruptible(load) : this.#require.loadPermanent(file, load);
    return this.#wrap(exports, !file.endsWith(".json"));
  }

  #keep(file: string, module: vm.Module): vm.Module {
    this.#permanent.set(file, module);
    return module;
  }

  #compile(file: string, source: string): vm.Module {
    if (packageOf(this.#hookState.workspace, file) === undefined) this.#hookState.functions.distrust(source);
    return new SourceTextModule(source, {
      identifier: pathToFileURL(file).href,
      initializeImportMeta: (meta) => void Object.assign(meta, this.meta(file)),
      importModuleDynamically: ((specifier: string) => this.load(specifier, file)) as never,
    });
  }

  #wrap(exports: unknown, hasNames = true): vm.Module {
    const names = hasNames && isObject(exports) ? Object.keys(exports).filter((name) => name !== "default") : [];
    const { builtins } = this.#hookState;
    const module: vm.SyntheticModule = new SyntheticModule(["default", ...names], () => {
      module.setExport("default", exports);
      for (const name of names) module.setExport(name, builtins.original(exports as object, name));
    });
    return module;
  }

  #isModule(file: string, source: string, access: Access | undefined): boolean {
    if (file.endsWith(".mjs")) return true;
    for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder)) {
      const manifest = join(folder, "package.json");
      if (access && this.#paths.inside(manifest)) this.#paths.read("file", manifest, access);
      if (!isReadable(manifest)) continue;
      const { type } = JSON.parse(readFileSync(manifest, "utf8")) as { type?: string };
      if (type) return type === "module";
      break;
    }
    try {
      compileFunction(source.replace(/^#!/, "//"));
      return false;
    } catch {
      return true;
    }
  }
}

/** The permission model throws for a path out of its bounds. */
function isReadable(file: string): boolean {
  try {
    return existsSync(file);
  } catch {
    return false;
  }
}
