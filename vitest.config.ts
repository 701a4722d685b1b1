import { defineConfig } from "vitest/config";

export default defineConfig({
  // Tests start real kernels and servers; the limits only catch hangs.
  test: { include: ["tests/**/*.test.ts"], testTimeout: 180_000, hookTimeout: 180_000 },
});
