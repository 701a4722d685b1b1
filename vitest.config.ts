import { defineConfig } from "vitest/config";

export default defineConfig({
  // Tests start real kernels and servers; the limits only catch hangs.
  test: {
    include: ["tests/**/*.test.ts"],
    testTimeout: 180_000,
    hookTimeout: 180_000,
    unstubEnvs: true,
    // No test may download Pyodide's packages: an address that cannot be fetched makes any attempt fail at once.
    env: { STEPGRAPH_PYODIDE_URL: "offline:/" },
  },
});
