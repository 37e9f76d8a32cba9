import { addPath, exportVariable } from "@actions/core";
import type { Feature } from "../../run/context.js";
import { installGo } from "./go.js";
import { installNode } from "./node.js";
import { installPython } from "./python.js";
import { installRust } from "./rust.js";

const INSTALLERS = { go: installGo, node: installNode, python: installPython, rust: installRust };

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
