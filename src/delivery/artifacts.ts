import type { Feature } from "../edges/feature.js";
import { findProduced } from "./artifacts/find.js";

export const feature: Feature = {
  async start({ folders, plan }) {
    // A run that only reads has no tool that makes a file.
    if (plan.route === "none") return {};
    return { prompt: `Files that you save in ${folders.artifacts} are attached to your reply.` };
  },

  async collect(run) {
    const found = run.journal.state.artifacts ? [] : findProduced(run);
    if (found.length > 0) await (await import("./artifacts/publish.js")).publish(run, found);
  },
};
