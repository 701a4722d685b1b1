import { expect, onTestFinished, test, vi } from "vitest";
import { containedOptions, ownCodeOptions } from "../../src/cli/options.js";

test("a model's code is keyless whatever the flags, and on CPython needs the sandbox or --no-sandbox", () => {
  vi.stubEnv("SOME_API_KEY", "secret").stubEnv("VIRTUAL_ENV", "").stubEnv("CONDA_PREFIX", "");
  onTestFinished(() => void vi.unstubAllEnvs());
  const seen = (options: ReturnType<typeof ownCodeOptions>) => [options.sandbox, options.env?.SOME_API_KEY];
  expect(seen(containedOptions({}))).toEqual(["auto", undefined]);
  expect(seen(containedOptions({ python: "python3" }))).toEqual(["required", undefined]);
  expect(seen(containedOptions({ python: "python3", sandbox: false }))).toEqual(["off", undefined]);
  expect(seen(ownCodeOptions({ python: "python3" }))).toEqual(["off", "secret"]);
  expect(seen(ownCodeOptions({ python: "python3", sandbox: true }))).toEqual(["required", undefined]);
});
