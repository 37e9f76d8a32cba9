import { addPath, exportVariable } from "@actions/core";
import type { PlannedRun } from "../../run/context.js";
import { dropCheckoutFromEnvironment } from "../../sandbox/host.js";
import type { Feature } from "../features.js";
import { installGo } from "./go.js";
import { installNode } from "./node.js";
import { installPython } from "./python.js";
import { installRust } from "./rust.js";

const INSTALLERS = { go: installGo, node: installNode, python: installPython, rust: installRust };

export async function installLanguages(run: PlannedRun): Promise<Feature> {
  const names = [...new Set(run.config.languages)];
  const toolchains = await Promise.all(names.map((name) => INSTALLERS[name](run)));
  const path = toolchains.flatMap((toolchain) => toolchain.path ?? []);
  const env = Object.fromEntries(toolchains.flatMap((toolchain) => Object.entries(toolchain.env ?? {})));
  // Later steps get them too, as after a run action. One of those is the post step, which may run hooks.
  for (const folder of path.toReversed()) addPath(folder);
  for (const [name, value] of Object.entries(env)) exportVariable(name, value);
  dropCheckoutFromEnvironment();
  return { path, env };
}
