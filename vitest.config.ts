import { defineConfig } from "vitest/config";

const SLOW = "tests/**/*.slow.test.ts";

const shared = {
  // Tests start real kernels and servers; the limits only catch hangs.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  unstubEnvs: true,
  // No test may download Pyodide's packages: an address that cannot be fetched makes any attempt fail at once.
  env: { STEPGRAPH_PYODIDE_URL: "offline:/" },
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...shared, name: "quick", include: ["tests/**/*.test.ts"], exclude: [SLOW] } },
      // Exhaustive repeats, real brokers and heavy libraries.
      { test: { ...shared, name: "slow", include: [SLOW] } },
    ],
    // The default would be one worker on two cores, though the tests mostly wait for kernels. It stands outside the
    // projects, where `--maxWorkers` could not override it.
    maxWorkers: "100%",
  },
});
