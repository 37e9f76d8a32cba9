// What the kernel says is mounted.

import { readFileSync } from "node:fs";
import { isWithin } from "./paths.js";

type Mounted = ReturnType<typeof parse>;

function parse(line: string) {
  const [id = "", parent = "", , , escaped = "", options = ""] = line.split(" ");
  const path = escaped.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const [access, ...flags] = options.split(",");
  const type = line.split(" - ")[1]?.split(" ")[0] ?? "";
  // A user namespace may not clear these flags, so a remount must repeat them.
  return { id, parent, path, type, writable: access === "rw", flags: flags.filter((flag) => /^no|atime$/.test(flag)) };
}

/** Those that lie below none of the others. */
export const outermostMounts = (mounts: Mounted[]) =>
  mounts.filter(({ path }) => !mounts.some((other) => other.path !== path && isWithin(other.path, path)));

/** The mounts that a process can reach by path, parents first. Those that a later mount covers are left out. */
export function visibleMounts(pid: number | "self"): Mounted[] {
  const all = readFileSync(`/proc/${pid}/mountinfo`, "utf8").trimEnd().split("\n").map(parse);
  const from = (mount: Mounted): Mounted[] => {
    const children = all.filter((child) => child.parent === mount.id && child !== mount);
    const covered = children.some((child) => child.path === mount.path);
    return [...(covered ? [] : [mount]), ...outermostMounts(children).flatMap(from)];
  };
  const ids = new Set(all.map((mount) => mount.id));
  return outermostMounts(all.filter((mount) => !ids.has(mount.parent) || mount.parent === mount.id)).flatMap(from);
}
