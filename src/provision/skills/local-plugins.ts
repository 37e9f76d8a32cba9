import type { Feature } from "../../edges/feature.js";
import { trustedPath } from "../../edges/trusted-checkout.js";
import { isLocalPlugin } from "../skills.js";
import { install } from "./install.js";

/** A plugin in a folder is installed before the work tree moves to the run's branch. The skills feature offers it. */
export const feature: Feature = {
  async prepare(setup) {
    const entries = setup.config.plugins.filter(isLocalPlugin);
    await Promise.all(entries.map(async (entry) => install(setup, "plugins", entry, await trustedPath(setup, entry))));
    return {};
  },
};
