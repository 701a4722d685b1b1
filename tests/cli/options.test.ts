import { expect, onTestFinished, test, vi } from "vitest";
import { commandLine, containedOptions, ownCodeOptions } from "../../src/cli/options.js";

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

test("a launcher takes the place of bubblewrap and of the active environment, and gets no keys", () => {
  vi.stubEnv("SOME_API_KEY", "secret").stubEnv("VIRTUAL_ENV", "/here/.venv");
  const launcher = commandLine(`docker run -i -v '{workspace}:{workspace}' "my image"`);
  expect(launcher).toEqual(["docker", "run", "-i", "-v", "{workspace}:{workspace}", "my image"]);
  const expected = { runtime: "cpython", python: "python3", launcher };
  expect(containedOptions({ launcher })).toMatchObject({ ...expected, sandbox: "auto" });
  expect(ownCodeOptions({ launcher })).toMatchObject(expected);
  expect(ownCodeOptions({ launcher }).env).toEqual({});
  expect(containedOptions({ launcher, python: "venv/bin/python" }).python).toBe("venv/bin/python");
  expect(() => commandLine("docker 'run")).toThrow("quote");
  expect(() => commandLine(" ")).toThrow("Give a command");
});
