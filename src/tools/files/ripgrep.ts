// ripgrep, compiled to WebAssembly and part of the bundle, so that every runner gives the same answer.
import { statSync } from "node:fs";
import { relative, resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import picomatch from "picomatch";
import { ripgrep } from "ripgrep";
import { entryAt, isWithin } from "../../sandbox/paths.js";
import { pathToRead, type ToolScope } from "./reach.js";

const ALWAYS = ["--no-config", "--no-ignore-global", "--hidden", "--glob=!.git", "--sort=path", "--null"];
const COMPLAINT_CHARACTERS = 1000;

/** Hands each piece of the output to `take` as it comes. */
async function runRipgrep(args: string[], root: string, take: (piece: string) => void) {
  const separator = args.includes("--files") ? "\0" : "\n";
  const decoder = new StringDecoder();
  let rest = "";
  let complaint = "";
  const stdout = {
    write(chunk: Buffer) {
      const pieces = (rest + decoder.write(chunk)).split(separator);
      rest = pieces.pop() ?? "";
      for (const piece of pieces) take(piece);
    },
  };
  const stderr = {
    write(chunk: Buffer) {
      if (complaint.length < COMPLAINT_CHARACTERS) complaint += chunk;
    },
  };
  const { code } = await ripgrep([...ALWAYS, ...args, "--", root], { stdout, stderr, env: {}, preopens: { "/": "/" } });
  return { foundNothing: code === 1, complaint: complaint.trim() };
}

/**
 * Searches a file or folder, less what git ignores, and returns what ripgrep complained of. A folder of which git
 * ignores everything, such as `.venv`, is searched all the same, as the model has named it.
 */
export async function searchUnder(root: string, args: string[], take: (piece: string) => void): Promise<string> {
  const first = await runRipgrep(args, root, take);
  const isIgnored = first.foundNothing && (await runRipgrep(["--files", "--quiet"], root, () => {})).foundNothing;
  return (isIgnored ? await runRipgrep([...args, "--no-ignore"], root, take) : first).complaint;
}

/** The first search compiles ripgrep, which takes longer than most searches. */
export const warmRipgrep = () => runRipgrep(["--regexp=a"], "/dev/null", () => {});

/** Models also write several globs as one, with commas or spaces between them. A name may hold those too. */
function globsIn(text: string): string[] {
  const parts = text.match(/(?:\{[^{}]*\}|[^\s,])+/g) ?? [];
  return parts.length > 1 && parts.every((part) => /[*?!]|\.\w+$/.test(part)) ? parts : [text];
}

/** As in ripgrep, a glob without a slash holds at any depth, and parentheses are plain characters. */
function patternsFor(glob: string): string[] {
  const plain = glob.replace(/\/$/, "").replace(/(?<!\\)[()|]/g, "\\$&");
  const anchored = plain.includes("/") ? plain.replace(/^\.?\//, "") : `**/${plain}`;
  // A name without wildcards may be a folder's.
  return /[*?][^/]*$/.test(anchored) ? [anchored] : [anchored, `${anchored}/**`];
}

export interface FileSelection {
  root: string;
  includes(file: string): boolean;
}

/**
 * Where to search, and which files count. The globs are not given to ripgrep, as there they override .gitignore.
 * They may start at the checkout or at `path`, as models mean either.
 */
export function selectFiles(path: string, glob: string, scope: ToolScope): FileSelection {
  const named = pathToRead(path, scope);
  const stats = statSync(named);
  if (!stats.isDirectory() && !stats.isFile()) throw new Error("That is a pipe or a device, not a file.");
  if (!glob || stats.isFile()) return { root: named, includes: () => true };

  const globs = globsIn(glob.trim());
  const wanted = globs.filter((one) => !one.startsWith("!"));
  const unwanted = globs.flatMap((one) => (one.startsWith("!") ? one.slice(1) : []));

  // Starting at the glob's first folders is quicker, and reaches those that are ignored or outside the checkout.
  const [only = ""] = wanted.length === 1 ? wanted : [];
  const lead = /^[^*?[{\\]*\//.exec(only)?.[0] ?? "";
  const isNarrowed = lead.length > 1 && entryAt(`${resolve(named, lead)}/`)?.isDirectory();
  const root = isNarrowed ? pathToRead(resolve(named, lead), scope) : named;

  const from = (origins: string[], given: string[]) => {
    const matches = picomatch(given.flatMap(patternsFor).filter(Boolean), { dot: true, posix: true });
    return (file: string) => origins.some((origin) => isWithin(origin, file) && matches(relative(origin, file)));
  };
  const origins = [named, scope.checkout];
  const isWanted = isNarrowed ? from([root], [`./${only.slice(lead.length) || "**"}`]) : from(origins, wanted);
  const isUnwanted = from(origins, unwanted);
  return { root, includes: (file) => (wanted.length === 0 || isWanted(file)) && !isUnwanted(file) };
}
