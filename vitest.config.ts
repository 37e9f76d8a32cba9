import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Without isolation a worker serves many files, and so loads the libraries and builds GitHub's schemas once.
const shared = { isolate: false, testTimeout: 90_000, hookTimeout: 90_000 };

const ALONE = "test/e2e/transcript-link.test.ts";

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    // Some tests wait for a limit or a poll, so a machine runs more of them than it has cores.
    maxWorkers: availableParallelism() + 2,
    projects: [
      { test: { ...shared, name: "rig", include: ["test/**/*.test.ts"], exclude: ["test/unit/**", ALONE] } },
      {
        test: {
          ...shared,
          name: "unit",
          include: ["test/unit/**/*.test.ts"],
          setupFiles: "test/support/fresh-modules.ts",
        },
      },
      { test: { ...shared, name: "alone", include: [ALONE], sequence: { groupOrder: 1 } } },
    ],
  },
});
