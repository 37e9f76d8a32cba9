// Finds the mode in which this runner gives a holder its namespaces, its mounts and its wall.

import { startEarly } from "../lib/async.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { type Holder, type Mode, possibleModes, startHolder } from "./holder.js";
import { visibleMounts } from "./mount-table.js";
import { type MountPlan, type Overlays, type View, writeMountPlan } from "./mounts.js";
import { entryAt, textIfReadable } from "./paths.js";
import { openDoors, type Wall } from "./wall.js";

/** A holder that is ready to be entered. */
export interface Isolation {
  holder: Holder;
  stage: MountPlan;
  closeDoors(): void;
}

export const cannotIsolate = (reason: string) =>
  new ActionError(
    `This runner cannot isolate the agent (${reason}).`,
    "Use a Linux runner with root, passwordless sudo or user namespaces (a `container:` job needs `options: " +
      "--privileged`), or set `sandbox: false` to let the agent run where it can reach the job's credentials.",
  );

const cannotBuildWall = (reason: string) =>
  new ActionError(
    `This runner cannot close the sandbox's network (${reason}).`,
    "Use a runner that may create network namespaces (a `container:` job needs `options: --privileged`), or set " +
      '`network-allow: "*"` to let the agent reach every host.',
  );

class MountFailure extends Error {}

async function isolateAs(mode: Mode, stage: MountPlan, wall?: Wall): Promise<Isolation> {
  const holder = await startHolder(mode, stage.folder, wall !== undefined);
  // The doors open while the holder mounts.
  const opening = startEarly(openDoors(holder, wall?.doors ?? []));
  try {
    const failure = await holder.mountFailure;
    if (failure) throw new MountFailure(failure);
    // Asks the kernel what came of the plan, so that a mount which appeared meanwhile cannot leave a hole.
    const writable = visibleMounts(holder.pid).filter((mount) => mount.writable);
    const hole = writable.find(({ path }) => !stage.mayWrite(path) && entryAt(path));
    if (hole) throw new Error(`${hole.path} stayed writable`);
    return { holder, stage, closeDoors: await opening };
  } catch (error) {
    holder.release();
    startEarly(opening.then((closeDoors) => closeDoors()));
    throw error;
  }
}

/** A program may have removed its socket or its folder since the view was worked out. No mount is needed there then. */
export async function isolateView(
  mode: Mode,
  folder: string,
  view: View,
  overlays: Overlays,
  wall?: Wall,
): Promise<Isolation> {
  try {
    return await isolateAs(mode, writeMountPlan(folder, view, overlays), wall);
  } catch (error) {
    const rules = view.rules.filter((rule) => rule.show === "fresh" || "source" in rule || entryAt(rule.path));
    if (!(error instanceof MountFailure) || rules.length === view.rules.length) throw error;
    return isolateView(mode, folder, { ...view, rules }, overlays, wall);
  }
}

/** Root in a container may be in a user namespace too, and then has only some of the ids. */
const inUserNamespace = ({ name }: Mode) =>
  name === "user namespace" || textIfReadable("/proc/self/uid_map")?.includes("4294967295") === false;

/** Best first. */
function overlayChoices(mode: Mode, wall?: Wall): Overlays[] {
  const unsealed = [{ writes: true }, { writes: false }];
  if (!wall) return unsealed;
  const seals = inUserNamespace(mode) ? "around mounts" : "whole mounts";
  return [...unsealed.map((choice): Overlays => ({ ...choice, seals })), ...unsealed];
}

async function isolateWithRetries(mode: Mode, folder: string, view: View, wall?: Wall): Promise<Isolation> {
  let failure: MountFailure | undefined;
  for (const overlays of overlayChoices(mode, wall)) {
    try {
      const isolation = await isolateView(mode, folder, view, overlays, wall);
      const why = `for want of overlays: ${failure?.message}`;
      if (!overlays.writes) log.warning(`Toolchain caches are read-only in the sandbox, ${why}`);
      if (wall && !overlays.seals) log.warning(`The sandbox hides only the Unix sockets that it can list now, ${why}`);
      return isolation;
    } catch (error) {
      if (!(error instanceof MountFailure)) throw error;
      failure = error;
    }
  }
  throw failure;
}

/** The isolation, or why each mode failed. */
async function tryModes(folder: string, view: View, wall?: Wall): Promise<Isolation | string> {
  const reasons: string[] = [];
  for (const mode of possibleModes()) {
    try {
      const isolation = await isolateWithRetries(mode, folder, view, wall);
      log.debug(`Sandbox mode: ${mode.name}`);
      return isolation;
    } catch (error) {
      reasons.push(`${mode.name}: ${messageOf(error)}`);
    }
  }
  return reasons.join("; ");
}

export async function isolate(folder: string, view: View, wall?: Wall): Promise<Isolation> {
  const isolation = await tryModes(folder, view, wall);
  if (typeof isolation !== "string") return isolation;
  // Only to learn which input would help.
  const withoutWall = wall ? await tryModes(folder, view) : isolation;
  if (typeof withoutWall === "string") throw cannotIsolate(withoutWall);
  withoutWall.holder.release();
  throw cannotBuildWall(isolation);
}
