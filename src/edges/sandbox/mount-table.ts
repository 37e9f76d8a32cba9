import { readFileSync } from "node:fs";
import { within } from "./paths.js";

export interface Mounted {
  id: string;
  parent: string;
  path: string;
  writable: boolean;
  /** A user namespace may not clear these, so a remount must repeat them. */
  flags: string[];
}

function parse(line: string): Mounted {
  const [id = "", parent = "", , , escaped = "", options = ""] = line.split(" ");
  const path = escaped.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const [access, ...flags] = options.split(",");
  return { id, parent, path, writable: access === "rw", flags: flags.filter((flag) => /^no|atime$/.test(flag)) };
}

/** The mounts that a process can reach by path, parents first. Those that a later mount covers are left out. */
export function visibleMounts(pid: number | "self"): Mounted[] {
  const all = readFileSync(`/proc/${pid}/mountinfo`, "utf8").trimEnd().split("\n").map(parse);
  const uncovered = (mounts: Mounted[]) =>
    mounts.filter(({ path }) => !mounts.some((other) => other.path !== path && within(other.path, path)));
  const from = (mount: Mounted): Mounted[] => {
    const children = all.filter((child) => child.parent === mount.id && child !== mount);
    const covered = children.some((child) => child.path === mount.path);
    return [...(covered ? [] : [mount]), ...uncovered(children).flatMap(from)];
  };
  const ids = new Set(all.map((mount) => mount.id));
  return uncovered(all.filter((mount) => !ids.has(mount.parent) || mount.parent === mount.id)).flatMap(from);
}
