import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Feature } from "../edges/feature.js";

export const isLocalPlugin = (entry: string) => /^(\.\.?(\/|$)|~?\/)/.test(entry);

export const feature: Feature = {
  async start(workplace) {
    const { skills, plugins, "skills-discovery": discovery } = workplace.config;
    const own = join(workplace.folders.cliHome, ".infer", "skills");
    if (skills.length + plugins.length === 0 && !discovery && !existsSync(own)) return {};
    const remotePlugins = plugins.filter((plugin) => !isLocalPlugin(plugin));
    return (await import("./skills/offer.js")).offerSkills(workplace, own, remotePlugins);
  },
};
