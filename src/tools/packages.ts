import { execFile } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import * as z from "zod";
import { messageOf } from "../base/errors.js";
import { cut } from "../base/text.js";
import { type Tool, tool } from "./tool.js";

// A name with extras and versions. Paths, addresses and options would let the installer do more than was approved.
const REQUIREMENT =
  /^(?!.*\.(whl|zip|tar|gz|tgz|bz2|tbz|xz|txz|lz|tlz|lzma)\b)[A-Za-z0-9][\w.-]*(\[[\w.,-]+\])?([<>=!~]=?[\w.*+]+(,[<>=!~]=?[\w.*+]+)*)?$/i;
const INHERITED = /^(PATH|HOME|USERPROFILE|SYSTEMROOT|TMPDIR|TEMP|LANG|PIP_.*|SSL_CERT_.*|.*_CA_BUNDLE|.*_PROXY)$/i;

export interface Installation {
  /** An interpreter or a virtual environment, whose pip is used. Its own packages stay as they are. */
  readonly python: string;
  readonly folder: string;
  /** Only packages without compiled code, for a kernel that is not that interpreter. */
  readonly pure: boolean;
  /** Makes the next kernel see the new packages. */
  restart(): Promise<void>;
}

export const packagesTool = ({ python, folder, pure, restart }: Installation): Tool =>
  tool({
    name: "install_packages",
    description: "Ask the user to install Python packages that you lack.",
    parameters: z.object({ packages: z.array(z.string()).min(1) }).superRefine(({ packages }, context) => {
      for (const name of packages.filter((each) => !REQUIREMENT.test(each))) {
        context.addIssue(`${JSON.stringify(name)} is not a package's name, such as "scipy" or "scipy>=1.11"`);
      }
    }),
    needsApproval: true,
    exclusive: true,
    idempotent: true,
    async run({ packages }, { signal }) {
      mkdirSync(folder, { recursive: true });
      const inside = ["bin/python", "Scripts/python.exe"].map((name) => path.join(python, name));
      const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
      // Only wheels: building from source would run the package's code outside the sandbox.
      const options = ["--quiet", "--no-input", "--disable-pip-version-check", "--only-binary=:all:", "--upgrade"];
      if (pure) options.push("--platform=any", "--no-compile");
      const args = ["-I", "-m", "pip", "install", ...options, "--target", folder, ...packages];
      try {
        await promisify(execFile)(inside.find((file) => existsSync(file)) ?? python, args, { env, signal });
      } catch (error) {
        const said = (error as { stderr?: string }).stderr || messageOf(error);
        throw new Error(`pip failed:\n${cut(said.replace(/\/\/[^/@\s]+@/g, "//"), 1500)}`);
      }
      await restart();
      return `Installed ${packages.join(", ")}. Send the step that failed again.`;
    },
  });
