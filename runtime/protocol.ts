// The messages between a session and a kernel of any language. docs/contributing.md explains the ideas.
// What a kernel sends is untrusted and has a schema; what the host sends has only a type.
import * as z from "zod";

/**
 * Something a step can read or change, written `kind:subject`.
 *
 * - In the kernel, with versions: `name:x`, `def:Point#…` (a class or function, which keeps its identity),
 *   `module:helpers` (a local module), `state:random`, `env:HOME` (as steps set it), `import:xml.dom`,
 *   `package:torch` (state that cannot be seen into). A kernel may add kinds.
 * - In the workspace, by relative path with `/` (the root is `.`), kept by the host: `file:a.csv` (content),
 *   `stat:a.csv` (kind, size and permissions), `time:a.csv` (those and its time), `mode:a.csv` (permissions),
 *   `dir:out` (listing).
 * - In the world, which steps never version and `probe` fingerprints: `outside:/etc/hosts`, `inherited:HOME`,
 *   `installed:numpy`, `runtime:version`, `output:/data/a.csv` (whether what a document's step wrote there still exists).
 *   The host fingerprints `line:2:load`, the place of a step's line in its file.
 *
 * As a read, `name:*`, `env:*`, `file:*` and `inherited:*` stand for every location of the kind.
 */
export type Location = string;

const location = z.string().max(8192);
const locations = z.array(location);
const fingerprint = z.string().max(128);
const token = z.string().max(64);
const hexDigits = z.string().regex(/^[0-9a-f]{32,64}$/);
const blobHash = z.string().regex(/^[0-9a-f]{64}$/);

/**
 * A kernel's picture of the state just before a step: for each of its locations, the copy that belongs there.
 * A request carries the entries that changed since the last one; `null` means the location is absent.
 * A kernel puts aside a live copy that no longer belongs, and takes it back when it does again.
 */
export type ViewChanges = readonly (readonly [Location, token: string | null, links?: readonly Location[]])[];

/**
 * The new values of locations that share mutable objects, and so are saved and restored together.
 * Most copies hold one location.
 */
const copy = z.object({
  /** Unique to this copy, in every kernel. */
  token,
  members: z.array(
    z.object({
      location,
      /** Covers the value and how it shares objects. `null` if it cannot be seen into: the host derives one from history. */
      fingerprint: fingerprint.nullable(),
      /** The step did not change this value: it only shares objects with one that changed, or it is bookkeeping. */
      incidental: z.boolean().optional(),
    }),
  ),
  /** Locations that must be live before this copy can be restored, such as the class of an instance. */
  links: locations.optional(),
  /** Dropping it does something, such as flushing a file. So a step whose source rebinds a member reads that member. */
  finalizes: z.boolean().optional(),
  /** The saved form, sent beforehand in `blob` notices. Absent if only a replay can bring the copy back. */
  blobs: z.array(blobHash).optional(),
  /** Why there is no saved form, to follow "has to be rebuilt: ". */
  unsaved: z.string().max(2000).optional(),
  /** In a copy of several members, the one that `unsaved` speaks of. */
  unsavedFor: location.optional(),
});
export type Copy = z.infer<typeof copy>;

export const EFFECTS = ["clock", "entropy", "network", "process", "outside-write"] as const;
export type Effect = (typeof EFFECTS)[number];
const effects = z.array(z.enum(EFFECTS));

const display = z.object({
  /** By MIME type. Binary types such as `image/png` are base64. */
  data: z.record(z.string(), z.string()),
  metadata: z.record(z.string(), z.unknown()).optional(),
  /** Jupyter's `display_id`. */
  id: z.string().optional(),
});

const stepError = z.object({
  type: z.string(),
  message: z.string(),
  traceback: z.string(),
  /** The frames that lie in steps, outermost first. */
  frames: z.array(z.object({ step: z.string(), line: z.number().int(), function: z.string().optional() })),
});

/** What the source alone says, as `name:` locations. */
const analysis = z.object({
  reads: locations,
  writes: locations,
  /** All that it may change in place. */
  mutates: locations,
  /** The part of `mutates` that it assigns into, as in `x.a = 1`. A failure blocks the readers of these. */
  assigns: locations.optional(),
});
export type Analysis = z.infer<typeof analysis>;

/** Among `alsoReads`: every earlier step has been replayed in this process, so another could be no better. */
export const REPLAYED_FROM_THE_TOP: Location = "kernel:a replay of every step";

/** Nothing ran: these locations of the view are needed and not live. Restore or replay them, then ask again. */
const missing = z.object({ kind: z.literal("missing"), locations });
/** Nothing ran: this process cannot reach the state in the view. Ask a new one. */
const restart = z.object({
  kind: z.literal("restart"),
  why: z.string(),
  /** A copy of this process may have the same fault, and could not tell. */
  noCheckpoint: z.boolean().optional(),
});

const ran = z.object({
  kind: z.literal("ran"),
  analysis,
  /** Kernel and workspace locations, present or absent. The host takes the fingerprints. */
  reads: locations,
  /** The world's locations that were read, with their fingerprints. */
  probes: z.record(location, fingerprint),
  /** On success the kernel has already entered these and `removed` in its view. Empty on failure. */
  copies: z.array(copy),
  removed: locations,
  /** On failure, what the step changed before failing. The kernel has dropped those copies and its view is as before. */
  changed: locations,
  effects,
  /** Why the result must not be reused, if the kernel cannot tell what it depends on. */
  unrepeatable: z.string().optional(),
  /** With `mayRaise`, an error comes with the copies, and `failed` is false. */
  failed: z.boolean(),
  error: stepError.optional(),
  /** The step exited with status 0, which in a document ends the program. */
  exited: z.boolean().optional(),
  repr: z.string().optional(),
  /** The trailing expression, when it is small plain JSON. */
  value: z.unknown().optional(),
  durationMs: z.number().nonnegative(),
});
export type Ran = z.infer<typeof ran>;

/** What one process of a kernel has, from which the host judges whether a checkpoint is of use. */
const holdings = z.object({
  tokens: z.array(token),
  /** The `import:` locations whose packages are loaded. */
  imports: locations,
  /** Those that it cannot make absent again. */
  irreversible: locations,
});
export type Holdings = z.infer<typeof holdings>;

export const replies = {
  /** `traced`: the tracer sees the system calls of the kernel and its children. */
  /** `refused` says what is wrong with an adapter. */
  configure: z.object({ version: z.string(), traced: z.boolean().optional(), refused: z.string().optional() }),
  analyze: analysis,
  probe: z.object({ fingerprints: z.record(location, fingerprint) }),
  execute: z.discriminatedUnion("kind", [
    ran,
    missing,
    restart,
    /** Nothing ran: the step would read these of the `tainted` locations. */
    z.object({ kind: z.literal("blocked"), locations, analysis }),
    /** The step ran and turned out to need these too. The kernel has rolled back; ask again with them in `alsoReads`. */
    z.object({ kind: z.literal("retry"), locations, effects }),
  ]),
  restore: z.object({ failed: z.array(z.object({ token, why: z.string() })) }),
  read: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("value"), value: z.unknown() }),
    z.object({ kind: z.literal("unconvertible"), message: z.string() }),
    missing,
    restart,
  ]),
  /** With `outdated`, packages were installed since the kernel started, and a new process may differ from it. */
  standby: z.object({ outdated: z.boolean() }),
  settle: z.object({}),
  holdings,
  statements: z.object({ lastLines: z.array(z.number().int()) }),
  resume: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("resumed") }),
    /** The checkpoint was in the middle of a step, which has now ended there. */
    ran,
    /** The worker is as it was. */
    z.object({ kind: z.literal("refused"), why: z.string() }),
  ]),
  packages: z.object({ packages: z.array(z.object({ name: z.string(), version: z.string() })) }),
};

/** A value in the form that runtime/values.ts reads and writes. */
export type WireValue = unknown;

export interface Requests {
  /** Always the first request. */
  readonly configure: {
    /** Absolute and free of links; the kernel's current folder, unless the document has a `cwd`. */
    readonly workspace: string;
    readonly document?: {
      readonly path: string;
      readonly kind: "script" | "cells" | "notebook";
      /** Relative to the workspace. */
      readonly cwd?: string;
      readonly magics?: boolean;
      readonly history?: boolean;
    };
    /** Packages to trust as having no state of their own, beside the built-in list. */
    readonly stateless: readonly string[];
    /** The user's adapters, each a Python file. */
    readonly adapters?: readonly { readonly path: string; readonly source: string }[];
    /** The host's functions, which steps call by these names. A step's own binding shadows one. */
    readonly functions: readonly string[];
    /** A Python kernel sends their arguments under the tag `python`. */
    readonly pythonArguments?: boolean;
    /** `forced` offers one before every step. A kernel that cannot fork offers none. */
    readonly checkpoints?: "off" | "on" | "forced";
    readonly savesInBackground?: boolean;
    /** Its temporary folders and its home folder are its own, and end with it. */
    readonly confined?: boolean;
    readonly savedValueBytes: number;
    readonly nesting: number;
  };
  /** A source that does not parse gives empty lists. */
  readonly analyze: { readonly source: string };
  readonly probe: { readonly locations: readonly Location[] };
  readonly execute: {
    readonly view: ViewChanges;
    readonly id: string;
    readonly source: string;
    /** In place of running `source`, bind this name. */
    readonly input?: { readonly name: string; readonly value: WireValue };
    /** What failed and blocked steps would have written. */
    readonly tainted: readonly Location[];
    readonly alsoReads: readonly Location[];
    /** For a replay: the packages that the first execution changed. It counts as changing these and no others. */
    readonly changesPackages?: readonly string[];
    /** An exception ends the step but keeps what it did. */
    readonly mayRaise?: boolean;
    /** An exit with status 0 is a success, also outside a document. */
    readonly mayExit?: boolean;
    /** Show the trailing expression, in a script too, and then roll back as after a failure. */
    readonly peek?: boolean;
    /** The step is to draw new numbers from unseeded generators, even in a copy of a checkpoint. */
    readonly reseed?: boolean;
    /**
     * Nothing waits for the fingerprints of its results. If their blobs are sent in the background, placeholders may
     * stand for fingerprints and hashes in the reply.
     */
    readonly mayHashLater?: boolean;
    /** For tracebacks, if `source` is only the lower part of the step. */
    readonly wholeSource?: string;
  };
  /** The parts are the blobs of the copies, in order. Only the members that the view still gives to a copy are bound. */
  readonly restore: {
    readonly copies: readonly { readonly token: string; readonly blobs: number }[];
    /** By index, the parts that are left empty, each with the hash that names its file in `folder`. */
    readonly inFolder?: Readonly<Record<number, string>>;
    readonly folder?: string;
  };
  /** `python` gives a value under that tag, and `summary` a `valueSummary`. Reading must leave every live copy as it was, or drop it. */
  readonly read: {
    readonly view: ViewChanges;
    readonly name: string;
    readonly form: "value" | "python" | "summary";
  };
  /** The run is over: forget the copies that were put aside. */
  readonly settle: { readonly view: ViewChanges };
  readonly packages: Record<string, never>;
  /** For a Python kernel that waits for its first step. With `load`, it loads what any step will need, such as IPython. */
  readonly standby: { readonly load: boolean };
  /** This and the next two are only for a kernel that has taken a checkpoint. */
  readonly holdings: Record<string, never>;
  /** The lines below which the source could go on from a checkpoint. */
  readonly statements: { readonly source: string };
  /** A new copy of the checkpoint takes the place of the worker. Its view is the one that the checkpoint had. */
  readonly resume: { readonly number: number };
}

export type Method = keyof Requests;
export type Reply<M extends Method> = z.infer<(typeof replies)[M]>;

/** Sent while a request is open, and not answered. */
export const notice = z.discriminatedUnion("kind", [
  /** The step's own code starts now. Output counts, and an interrupt is heeded, from here until `finished`. */
  z.object({ kind: z.literal("started") }),
  /** With `background`, a supervisor keeps what is printed from now on for the next step. */
  z.object({ kind: z.literal("finished"), background: z.boolean().optional() }),
  z.object({ kind: z.literal("output"), stream: z.enum(["stdout", "stderr"]), text: z.string() }),
  /** With `result`, it is the step's trailing expression. */
  z.object({ kind: z.literal("display"), display, result: z.boolean().optional() }),
  /** Replaces the displays that have this one's id, in earlier steps too. */
  z.object({ kind: z.literal("update"), display }),
  /** Drops what the step has shown so far; with `wait`, once it shows something new. */
  z.object({ kind: z.literal("clear"), wait: z.boolean() }),
  /** An error that is shown and does not end the step. */
  z.object({ kind: z.literal("error"), error: stepError }),
  /** These attributes of a Jupyter widget have changed. A buffer's `data` is base64. */
  z.object({
    kind: z.literal("widget"),
    id: z.string(),
    state: z.record(z.string(), z.unknown()),
    buffers: z.array(z.object({ path: z.array(z.union([z.string(), z.number()])), data: z.string() })),
  }),
  /** The checkpoint that the host asked for has been taken, unless there is an `obstacle`. */
  z.object({
    kind: z.literal("checkpoint"),
    number: z.number().int(),
    ms: z.number(),
    obstacle: z.string().optional(),
  }),
  /** Its one part is the content, whose SHA-256 is `hash`. */
  z.object({ kind: z.literal("blob"), hash: blobHash }),
]);
export type Notice = z.infer<typeof notice>;

const paths = z.array(z.string().max(8192));

/** From the kernel or its tracer, by workspace paths. Answer: `null`. */
export const fileCall = z.discriminatedUnion("kind", [
  /**
   * The step is about to change these. With `maybe`, it only opens them in a way that allows it. With `watched`, the
   * tracer will tell if someone else writes to them too.
   */
  z.object({ kind: z.literal("write"), paths, maybe: z.boolean().optional(), watched: z.boolean().optional() }),
  /** Someone else has written to these. Of `unsure` it cannot be told. */
  z.object({ kind: z.literal("shared"), paths, unsure: paths.optional() }),
  /** The step is about to change or remove these, and they may hold what someone else wrote since it began. */
  z.object({ kind: z.literal("at-risk"), paths }),
  /** At the step's end: the files that it wrote and closed, as `size:mtimeNs` or "". Any later change is not its own. */
  z.object({ kind: z.literal("left"), paths: z.array(z.tuple([z.string().max(8192), z.string().max(64)])) }),
  /** At the step's end: what it first found at the paths that it read, as a folder's entries or whether they exist. */
  z.object({
    kind: z.literal("found"),
    paths: z.array(z.tuple([z.string().max(8192), z.union([z.boolean(), z.array(z.string())])])),
  }),
  /** Without a tracer: the step runs native code, or a child `process`, that reads and writes files unseen. */
  z.object({ kind: z.literal("untracked"), process: z.boolean().optional() }),
]);
export type FileCall = z.infer<typeof fileCall>;

/** Sent while a request is open; the kernel waits for the answer. */
export const call = z.discriminatedUnion("kind", [
  ...fileCall.options,
  /** Answer: the locations of the view, in the order in which a fresh run first gives them values. */
  z.object({ kind: z.literal("order") }),
  /** Answer: the line of the document that holds this line of a step, or `null`. The step then depends on it. */
  z.object({ kind: z.literal("line"), step: z.string().max(1024), line: z.number().int() }),
  /**
   * The step is about to run, and may change some of its `reads`; if `irreversible`, in a way that no restoring undoes.
   * Answer: a number for a checkpoint to take first, or `null`.
   */
  z.object({ kind: z.literal("checkpoint"), holdings, reads: locations, irreversible: z.boolean() }),
  /** The step has been running for a while, and is between two top-level statements. Answered like the above. */
  z.object({ kind: z.literal("statement"), lastLine: z.number().int().positive(), holdings }),
  /** These blobs, given with their sizes, are to come in `saved` frames, also after the reply. Answer: a number for those. */
  z.object({ kind: z.literal("saving"), sizes: z.record(blobHash, z.number()) }),
  /** Answer: the `hashes` that came in the `saved` frames of that number, or none if the sender has died. */
  z.object({ kind: z.literal("hashes"), number: z.number().int() }),
  /** They come as notices after all. Answer: `null`. */
  z.object({ kind: z.literal("not-saving") }),
  /** Answer: those of the hashes that the host lacks. */
  z.object({ kind: z.literal("lacks"), hashes: z.array(blobHash) }),
  /** `args` and `named` hold wire values. Answer: `{ value }`, or `{ error: message }`, which the kernel raises. */
  z.object({
    kind: z.literal("function"),
    name: z.string(),
    args: z.array(z.unknown()),
    named: z.record(z.string(), z.unknown()),
  }),
]);
export type Call = z.infer<typeof call>;

/**
 * The first frame with that number has the hash or fingerprint for each placeholder. Each later one has a `hash`, with
 * the blob as its one part. The last has neither.
 */
export const saved = z.object({
  number: z.number().int(),
  hashes: z.record(hexDigits, hexDigits).optional(),
  hash: blobHash.optional(),
});

export const valueSummary = z.object({
  type: z.string(),
  /** A few hundred characters at most: the first rows or items. */
  preview: z.string(),
  length: z.number().optional(),
  shape: z.array(z.number()).optional(),
  /** Each with its type, as `price: float64`. */
  columns: z.array(z.string()).optional(),
  keys: z.array(z.string()).optional(),
});
