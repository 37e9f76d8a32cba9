import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import validRange from "semver/ranges/valid.js";
import { ActionError } from "../../lib/errors.js";
import { isWithin } from "../../sandbox/paths.js";

const LARGEST_BYTES = 1 << 20;

/** The file's text, or nothing if it is absent. A link is followed only to another file of the checkout. */
export function readVersionFile(workspace: string, name: string): string {
  if (!existsSync(join(workspace, name))) return "";
  const root = realpathSync(workspace);
  const path = realpathSync(join(root, name));
  const file = statSync(path);
  if (isWithin(root, path) && !isWithin(join(root, ".git"), path) && file.isFile() && file.size <= LARGEST_BYTES) {
    return readFileSync(path, "utf8");
  }
  throw new ActionError(
    `\`${name}\` is not a file of at most 1 MiB inside the repository.`,
    "Replace it with a plain file that names the version.",
  );
}

function unreadable(file: string, value: string, example: string): ActionError {
  return new ActionError(
    `\`${file}\` asks for ${JSON.stringify(value.slice(0, 60))}, which is not a version that \`languages\` can install.`,
    `Write it like \`${example}\` and save it as UTF-8, or install the toolchain in an earlier step and take it out of \`languages\`.`,
  );
}

const linesOf = (text: string, comment: RegExp) =>
  text
    .split(/[\r\n]+/)
    .map((line) => line.replace(comment, "").trim())
    .filter(Boolean);

const plain = (line = "") => line.replace(/^(["'])(.*)\1$/, "$2").toLowerCase();

/** `1.21rc2` and `3.13.0b1` as semver writes them. */
export function asSemver(version: string): string {
  const [, major, minor = 0, patch = 0, stage = "", step] =
    /^\D*(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:(rc|beta|a|b)(\d+))?/.exec(version) ?? [];
  return `${major}.${minor}.${patch}${stage && `-${{ a: "alpha", b: "beta" }[stage] ?? stage}.${step}`}`;
}

// Each returns a semver range or one of the language's aliases. `system` means the runner's own.

export function nodeVersion(nvmrc: string): string {
  // nvm keeps `key=value` lines for settings.
  const value = plain(linesOf(nvmrc, /#.*/).find((line) => !/^\w+\s*=/.test(line)));
  if (value === "" || value === "lts") return "lts/*";
  if (/^(node|stable|latest|current)$/.test(value)) return "latest";
  if (/^(system|lts\/(\*|-\d+|[a-z]+))$/.test(value)) return value;
  const range = value.replace(/^(node(js)?[ @-]*)?v?/, "");
  if (/\d/.test(range) && validRange(range)) return range;
  throw unreadable(".nvmrc", value, "22");
}

/** go.mod names a minimum, so a later patch of that release will do. */
export function goVersion(goMod: string): string {
  const directives = linesOf(goMod, /\/\/.*/).map((line) => line.split(/\s+/));
  const named = (name: string) => directives.find(([word, value]) => word === name && value !== "default")?.[1];
  const value = plain(named("toolchain") ?? named("go"));
  if (/^(go)?1\.\d{1,3}(\.\d{1,3}|(rc|beta)\d{1,3})?(-.+)?$/.test(value)) return `~${asSemver(value)}`;
  if (value === "" && !goMod.includes("\0")) return "stable";
  throw unreadable("go.mod", value || goMod, "go 1.24.0");
}

export function pythonVersion(file: string): string {
  const value = plain(linesOf(file, /#.*/)[0]);
  if (value === "" || value === "system") return value || "3.x";
  // pyenv lists several versions and names environments after a slash. uv adds a platform, and allows ranges.
  const version = value.replace(/^(c?python[ @-]*)?(v|==)?|(\/|-(linux|macos|windows)-|(?<=\d)[\s:]+(?=\d)).*/g, "");
  if (/^\d+\.\d+(\.\d+)?(a|b|rc)\d+$/.test(version)) return asSemver(version);
  const range = version.replace(/,\s*(?=[<>])/g, " ");
  if (/^[<>= ]*\d[\d.x*<>= ]*$/.test(range) && validRange(range)) return range;
  throw unreadable(".python-version", value, "3.13");
}
