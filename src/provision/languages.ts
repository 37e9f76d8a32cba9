import { addPath, exportVariable } from "@actions/core";
import type { Feature } from "../edges/feature.js";
import { go } from "./languages/go.js";
import { node } from "./languages/node.js";
import { python } from "./languages/python.js";
import { rust } from "./languages/rust.js";

const INSTALLERS = { go, node, python, rust };

export const feature: Feature = {
  async prepare(setup) {
    const names = [...new Set(setup.config.languages)];
    const toolchains = await Promise.all(names.map((name) => INSTALLERS[name](setup)));
    const path = toolchains.flatMap((toolchain) => toolchain.path ?? []);
    const env = Object.fromEntries(toolchains.flatMap((toolchain) => Object.entries(toolchain.env ?? {})));
    // Later steps get them too, as after a setup action. One of those is the post step, which may run hooks.
    for (const folder of path.toReversed()) addPath(folder);
    for (const [name, value] of Object.entries(env)) exportVariable(name, value);
    return { path, env };
  },
};
