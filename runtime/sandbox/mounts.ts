// Decides what a confined kernel sees of the file system.
import { existsSync, lstatSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { entriesOf, ifPresent, isWithin, realPaths } from "../../src/base/paths.js";
import { cacheFolder } from "../cache.js";
import type { KernelOptions } from "../kernel.js";

export type Mount =
  | { readonly kind: "writable" | "read-only" | "scratch" | "hidden"; readonly path: string }
  | { readonly kind: "link"; readonly path: string; readonly target: string };

const MAX_LINKS = 40;
const CODE_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include"];
const DATA_FOLDERS = ["share", "etc", "ssl", "conda-meta", "pyvenv.cfg"];

/** Settings that libraries need and that hold no secrets. The rest of /etc stays out. */
const SETTINGS = [
  ...["alternatives", "ld.so.cache", "localtime", "timezone", "fonts", "mime.types", "os-release", "matplotlibrc"],
  ...["hosts", "nsswitch.conf", "resolv.conf", "protocols", "services"],
  ...["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted", "pki/ca-trust", "pki/tls/certs"],
];

/** The parts of an installation prefix. The prefix itself may be a project or a home folder, with much else in it. */
export function installation(prefix: string): string[] {
  const personal = prefix === "/" || isWithin(homedir(), prefix) || path.basename(prefix) === ".local";
  return [...CODE_FOLDERS, ...(personal ? ["pyvenv.cfg"] : DATA_FOLDERS)].map((name) => path.join(prefix, name));
}

export const systemPaths = (): string[] => [
  ...["/", "/usr", "/usr/local"].flatMap(installation).filter((folder) => !folder.endsWith("/etc")),
  ...SETTINGS.map((name) => `/etc/${name}`),
  ...entriesOf("/etc", /^(python3|java)/),
  "/nix/store",
  "/home/linuxbrew/.linuxbrew",
  "/sys/devices/system/cpu",
  "/var/cache/fontconfig",
];

/** The cache is among them, because later kernels run what it holds. */
export const hiddenPaths = ({ hidden, workspace }: KernelOptions): string[] =>
  realPaths([...hidden, cacheFolder()]).filter((folder) => folder !== workspace);

/** The links that are followed on the way to a file. */
function linksTo(file: string, depth = 0): Mount[] {
  let at = "/";
  const names = file.split("/");
  for (const [index, name] of names.entries()) {
    at = path.join(at, name);
    if (depth < MAX_LINKS && ifPresent(() => lstatSync(at).isSymbolicLink())) {
      const target = readlinkSync(at);
      const onward = [path.isAbsolute(target) ? target : `${path.dirname(at)}/${target}`, ...names.slice(index + 1)];
      return [{ kind: "link", path: at, target }, ...linksTo(onward.join("/"), depth + 1)];
    }
  }
  return [];
}

/** Those that exist and do not lead through a link in the workspace, which a step could have pointed anywhere. */
export const safeToShow = (paths: readonly string[], workspace: string): string[] =>
  paths
    .map((file) => path.resolve(file))
    .filter((file) => existsSync(file) && !linksTo(file).some((link) => isWithin(link.path, workspace)));

export interface Needs {
  /** What the kernel runs. Read-only even inside the workspace, since it decides what the next kernel may see. */
  readonly programs: readonly string[];
  /** What it reads besides. The part that lies in the workspace stays writable. */
  readonly data: readonly string[];
  /** Folders that are to be empty, writable and private, unless they are visible anyway. */
  readonly scratch: readonly string[];
}

/** In the order of mounting. For any path, the deepest mount above it decides. */
export function planMounts(options: KernelOptions, needs: Needs): Mount[] {
  const { workspace } = options;
  const programs = [...systemPaths(), ...needs.programs].filter(existsSync);
  const data = safeToShow([...needs.data, ...options.readable], workspace);
  const hidden = hiddenPaths(options);
  const isWritable = (file: string) =>
    isWithin(file, workspace) && !hidden.some((folder) => isWithin(folder, workspace) && isWithin(file, folder));
  const readOnly = [
    ...realPaths(programs).filter((file) => file !== workspace),
    ...realPaths(data).filter((file) => !isWritable(file)),
  ];
  const wanted: Mount[] = [
    ...readOnly.map((file) => ({ kind: "read-only", path: file }) as const),
    { kind: "writable", path: workspace },
    ...hidden.map((file) => ({ kind: "hidden", path: file }) as const),
    ...[...programs, ...data].flatMap((file) => linksTo(file)),
    ...needs.scratch.map((folder) => ({ kind: "scratch", path: path.resolve(folder) }) as const),
  ];
  const mounts: Mount[] = [];
  for (const mount of wanted.sort((a, b) => a.path.length - b.path.length)) {
    const above = mounts.findLast((other) => isWithin(mount.path, other.path));
    const visible = above?.kind === "read-only" || above?.kind === "writable";
    const needed = {
      writable: true,
      "read-only": above?.kind !== "read-only",
      hidden: visible,
      link: !visible && above?.kind !== "link",
      scratch: !visible && above?.kind !== "link" && above?.path !== mount.path && mount.path !== "/",
    };
    if (needed[mount.kind]) mounts.push(mount);
  }
  return mounts;
}
