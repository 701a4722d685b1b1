// Files that are changed in place, such as logs and databases, and that another program may be using too.
import { openElsewhere } from "../../../runtime/linux.js";
import { releaseDescriptors, SQLITE_HEADER } from "../../store/reading.js";
import type { Disk } from "./disk.js";

const SIDECAR = /-(journal|wal|shm)$/;

/** What SQLite keeps beside a database, and that may hold part of its content. */
export const logsOf = (database: string): string[] => [`${database}-journal`, `${database}-wal`];

export const isSidecar = (file: string): boolean => SIDECAR.test(file);

/** The SQLite database that a file is or belongs to. These files are undone together or not at all. */
export const databaseOf = (disk: Disk, file: string): string | undefined =>
  [file.replace(SIDECAR, ""), file].find((one) => disk.head(one, SQLITE_HEADER.length) === SQLITE_HEADER);

export class Sharing {
  readonly #disk: Disk;
  readonly #kernel: () => { readonly pid?: number } | undefined;

  /** `kernel` gives the process whose files are the session's own. It has no `pid` where that cannot be known. */
  constructor(disk: Disk, kernel: () => { readonly pid?: number } | undefined) {
    this.#disk = disk;
    this.#kernel = kernel;
  }

  databaseOf(file: string): string | undefined {
    return databaseOf(this.#disk, file);
  }

  /** Those that another program can write to, and the databases that one has open at all. */
  inUse(files: readonly string[]): Set<string> {
    const kernel = this.#kernel();
    if (files.length === 0 || (kernel && kernel.pid === undefined)) return new Set();
    releaseDescriptors();
    const disk = this.#disk;
    const mains = new Map(files.map((file) => [file, this.databaseOf(file) ?? file]));
    const open = openElsewhere(new Set([...mains.values()].map((one) => disk.absolute(one))), kernel?.pid);
    const isDatabase = (file: string) => this.databaseOf(file) !== undefined || disk.head(file, 12).endsWith("DUCK");
    return new Set(
      [...mains].flatMap(([file, main]) => {
        const writes = open.get(disk.absolute(main));
        return writes || (writes === false && isDatabase(main)) ? [file] : [];
      }),
    );
  }
}
