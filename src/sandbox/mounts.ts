import { chmodSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { outermostMounts, visibleMounts } from "./mount-table.js";
import { entriesIn, entryAt, isWithin, type Link } from "./paths.js";

/** What the sandbox shows at a path. The deepest rule decides, and of two for one path the later. */
export type MountRule = {
  path: string;
  /** The folders above it cannot be renamed, so the path keeps its meaning, inside and for later steps. */
  pinned?: boolean;
  /** Never sealed, so its sockets work and its new files show at once. */
  live?: boolean;
} & (
  | { show: "empty"; readOnly?: boolean }
  | { show: "read" | "write"; source?: string }
  /** The real content, with writes thrown away. */
  | { show: "overlay" }
  /** Another file in this one's place. */
  | { show: "text"; text: string }
  | { show: "fresh"; type: string; options: string }
);

export interface View {
  rules: MountRule[];
  /** Made again where they lie in an emptied folder. */
  links: Link[];
  /** By a rule's path: folders that show in its place, the first on top, with writes thrown away. */
  layers?: Map<string, string[]>;
}

/** What a plan uses overlays for. A runner may allow one use and not the other. */
export interface Overlays {
  /** Without this, an "overlay" rule is only read. */
  writes: boolean;
  /**
   * A read-only mount does not stop a connection to a socket on it, but an overlay does, whenever and however the
   * socket was bound. A user namespace may lay one only over a folder with no mount below it.
   */
  seals?: "whole mounts" | "around mounts";
}

export type MountPlan = ReturnType<typeof writeMountPlan>;

type FstabLine = [source: string, path: string, type: string, options: string];

const ROOT: MountRule = { path: "/", show: "read" };

/** These can hold sockets, and an overlay shows them faithfully. It would read NFS or FUSE as the wrong user. */
const SEALABLE = /^(ext[234]|xfs|btrfs|zfs|f2fs|tmpfs|overlay)$/;

const ruleAt = (rules: MountRule[], path: string) => rules.findLast((rule) => isWithin(rule.path, path)) ?? ROOT;
const ruleAbove = (rules: MountRule[], rule: MountRule) => ruleAt(rules, dirname(rule.path));
const isFolder = (path: string) => entryAt(path)?.isDirectory() === true;
const escapeField = (field: string) =>
  field.replace(/[ \t\n\r\\]/g, (c) => `\\${c.charCodeAt(0).toString(8).padStart(3, "0")}`);

function foldersBetween(top: string, path: string): string[] {
  const parent = dirname(path);
  return parent === top ? [] : [parent, ...foldersBetween(top, parent)];
}

/** Writes the view as an fstab, beside the empty folders, mount points and overlay layers that it names. */
export function writeMountPlan(parent: string, view: View, overlays: Overlays) {
  const folder = mkdtempSync(join(parent, "stage-"));
  const root = join(folder, "root");
  const nothing = join(folder, "nothing");
  const blank = (path: string) => join(folder, "blank", path);
  for (const path of [root, nothing]) mkdirSync(path);
  const mounted = visibleMounts("self");
  const mountsUnder = (path: string) => mounted.filter((mount) => mount.path !== path && isWithin(path, mount.path));

  const mountOf = (path: string) => mounted.findLast((mount) => isWithin(mount.path, path));

  function writeBlank(path: string, text: string): void {
    mkdirSync(dirname(blank(path)), { recursive: true });
    writeFileSync(blank(path), text, { mode: 0o600 });
  }

  const rules: MountRule[] = [ROOT];
  const byPath = new Map(view.rules.map((rule) => [rule.path, rule]));
  for (let rule of [...byPath.values()].sort((a, b) => a.path.length - b.path.length)) {
    const above = ruleAbove(rules, rule);
    if (rule.show === "overlay") {
      if (above.show === "overlay") continue;
      // An overlay cannot hold its own upper layer, and does not show the mounts below it.
      const possible = isFolder(rule.path) && !isWithin(rule.path, folder) && mountsUnder(rule.path).length === 0;
      if (!overlays.writes || !possible) rule = { ...rule, show: "read" };
    }
    if (rule.show === "read" && !rule.source && !rule.live && above.show === "read") continue;
    if (rule.show === "empty") mkdirSync(blank(rule.path), { recursive: true });
    if (above.show === "empty") {
      if (rule.show === "empty" && rule.readOnly === above.readOnly) continue;
      if (rule.show === "text") {
        if (rule.text) writeBlank(rule.path, rule.text);
        continue;
      }
      const source = ("source" in rule && rule.source) || rule.path;
      if (rule.show === "empty" || rule.show === "fresh" || isFolder(source))
        mkdirSync(blank(rule.path), { recursive: true });
      else writeBlank(rule.path, "");
    }
    rules.push(rule);
  }
  for (const { path, target } of view.links) {
    if (ruleAt(rules, path).show !== "empty" || entryAt(blank(path))) continue;
    mkdirSync(dirname(blank(path)), { recursive: true });
    symlinkSync(target, blank(path));
  }
  if (isFolder(blank("/tmp"))) chmodSync(blank("/tmp"), 0o1777);

  function readOnly(source: string, rule: MountRule, at = rule.path): FstabLine[] {
    const below = mountsUnder(source)
      .map((mount) => ({ ...mount, target: join(at, relative(source, mount.path)) }))
      .filter(({ writable, target, path }) => writable && ruleAt(rules, target) === rule && entryAt(path));
    const top = { target: at, flags: mountOf(source)?.flags ?? [] };
    const remounts = [top, ...below].map(
      ({ target, flags }): FstabLine => ["none", target, "none", ["remount,bind,ro", ...flags].join()],
    );
    return [[source, at, "none", "rbind"], ...remounts];
  }

  let seals = 0;
  /** Like `readOnly`, but through overlays where it can be. `shown` says that a mount above already shows the path. */
  function sealed(path: string, rule: MountRule, shown = false): FstabLine[] {
    // A file stays below its cover, since the online holder takes the one off /etc/hosts.
    if (!entryAt(path) || (isFolder(path) && ruleAt(rules, path) !== rule)) return [];
    const { type = "", flags = [] } = mountOf(path) ?? {};
    const below = outermostMounts(mountsUnder(path)).map((mount) => mount.path);
    const sealable = isFolder(path) && SEALABLE.test(type);
    if (sealable && (overlays.seals === "whole mounts" || below.length === 0)) {
      const lower = `seal${seals++}`;
      symlinkSync(path, join(folder, lower));
      const options = ["ro", ...flags, `lowerdir=${lower}:nothing`].join();
      return [["overlay", path, "overlay", options], ...below.flatMap((mount) => sealed(mount, rule))];
    }
    const parts = sealable ? entriesIn(path).map(({ name }) => join(path, name)) : below;
    return [...(shown ? [] : readOnly(path, rule, path)), ...parts.flatMap((part) => sealed(part, rule, true))];
  }

  /** The kernel refuses to rename a mount point, even a covered one. Covered, it does not get in the way of `mv`. */
  function writable(source: string, rule: MountRule): FstabLine[] {
    const bind: FstabLine = [source, rule.path, "none", "rbind"];
    const pinned = rules.filter((other) => other.pinned && ruleAbove(rules, other) === rule);
    const folders = [...new Set(pinned.flatMap((other) => foldersBetween(rule.path, other.path)))];
    const pins = folders.sort((a, b) => b.length - a.length).map((path): FstabLine => [nothing, path, "none", "bind"]);
    return pins.length > 0 ? [bind, ...pins, bind] : [bind];
  }

  function overlay(path: string, index: number, lowers: string[]): FstabLine[] {
    const own = join(folder, String(index));
    for (const layer of ["upper", "work"]) mkdirSync(join(own, layer), { recursive: true });
    if (path === "/tmp") chmodSync(join(own, "upper"), 0o1777);
    // Relative names need no escaping. `volatile` spares the sync of the whole disk at the end.
    for (const [at, lower] of lowers.entries()) symlinkSync(lower, join(own, `lower${at}`));
    const lowerdir = lowers.map((_, at) => `${index}/lower${at}`).join(":");
    const options = `lowerdir=${lowerdir},upperdir=${index}/upper,workdir=${index}/work,volatile,userxattr`;
    return [["overlay", path, "overlay", options]];
  }

  const layers = new Map<string, string[]>();
  function linesFor(rule: MountRule, index: number): FstabLine[] {
    const own = join(folder, String(index));
    const given = view.layers?.get(rule.path);
    if (given) return overlay(rule.path, index, given);
    switch (rule.show) {
      case "empty":
        if (!rule.readOnly) layers.set(rule.path, [blank(rule.path)]);
        return (rule.readOnly ? readOnly : writable)(blank(rule.path), rule);
      case "read":
        // The fresh /proc is the source of its own read-only parts.
        if (isWithin("/proc", rule.path))
          return [[join(root, rule.path), rule.path, "none", "bind,ro,nosuid,nodev,noexec"]];
        if (overlays.seals && !rule.source && !rule.live) return sealed(rule.path, rule);
        return readOnly(rule.source ?? rule.path, rule);
      case "write":
        layers.set(rule.path, [rule.source ?? rule.path]);
        return writable(rule.source ?? rule.path, rule);
      case "text":
        writeFileSync(own, rule.text, { mode: 0o600 });
        return readOnly(own, rule);
      case "fresh":
        return [[rule.type, rule.path, rule.type, rule.options]];
      case "overlay":
        layers.set(rule.path, [join(own, "upper"), rule.path]);
        return overlay(rule.path, index, [rule.path]);
    }
  }

  // A seal needs a second layer, which must not lie inside its first.
  const emptyLayer: FstabLine[] = overlays.seals ? [["tmpfs", relative(root, nothing), "tmpfs", "ro"]] : [];
  const fstab = [...emptyLayer, ...rules.flatMap(linesFor)].map(
    ([source, path, ...rest]) => `${[source, join(root, path), ...rest].map(escapeField).join(" ")}\n`,
  );
  writeFileSync(join(folder, "fstab"), fstab.join(""));
  return {
    folder,
    overlays,
    /** By a rule's path: the folder that takes the writes, and then any that shows through it. */
    layers,
    /** Whether the plan allows a writable mount at this path. */
    mayWrite(path: string) {
      const rule = ruleAt(rules, path);
      return rule.show === "empty" ? !rule.readOnly : rule.show !== "read" && rule.show !== "text";
    },
  };
}
