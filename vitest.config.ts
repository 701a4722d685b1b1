import { defineConfig } from "vitest/config";

const SLOW = "tests/**/*.slow.test.ts";

export default defineConfig({
  // Tests start real kernels and servers; the limits only catch hangs.
  test: {
    projects: [
      { extends: true, test: { name: "quick", include: ["tests/**/*.test.ts"], exclude: [SLOW] } },
      // Exhaustive repeats, real brokers and heavy libraries.
      { extends: true, test: { name: "slow", include: [SLOW] } },
    ],
    testTimeout: 180_000,
    hookTimeout: 180_000,
    unstubEnvs: true,
    // The default would be one worker on two cores, though the tests mostly wait for kernels.
    maxWorkers: "100%",
    // No test may download Pyodide's packages: an address that cannot be fetched makes any attempt fail at once.
    env: { STEPGRAPH_PYODIDE_URL: "offline:/" },
  },
});
