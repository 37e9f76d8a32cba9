// Whether a change alters what the check itself does: the scripts and recipes that its command leads to.

import { posix } from "node:path";
import { parseJson } from "../lib/format.js";

/** A file's text in one commit. */
export type FileReader = (path: string) => Promise<string | undefined>;

export interface ChangeToCheck {
  /** The files that differ between the two. */
  changed: string[];
  base: FileReader;
  commit: FileReader;
}

const RECIPES: [program: RegExp, file: RegExp][] = [
  [/^g?make$/, /^([Mm]akefile|GNUmakefile|.*\.mk)$/],
  [/^just$/, /^(\.?justfile|.*\.just)$/i],
  [/^(go-)?task$/, /^taskfile(\.dist)?\.ya?ml$/i],
  [/^tox$/, /^(tox\.(ini|toml)|setup\.cfg)$/],
  [/^nox$/, /^noxfile\.py$/],
  [/^pytest$/, /^(\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg)$/],
  [/^rake$/, /^Rakefile$/],
  [/^(jest|vitest|mocha|playwright)$/, /^((jest|vitest|playwright)\.config|\.mocharc)\.\w+$/],
];
const RUNS_PACKAGE_SCRIPTS = /^(npm|pnpm|yarn|bun|turbo|lerna|nx|npm-run-all|run-[sp])$|^--run$/;
const INTERPRETER = /^((ba|z|da)?sh|source|\.|node|tsx|ts-node|bun|python[\d.]*|ruby|perl|php|pwsh)$/;
const PREFIX =
  /^(\w+=.*|-.*|\d+[smh]?|!|if|then|else|do|env|exec|time|timeout|nice|xvfb-run|uv|poetry|bundle|npx|run|\w+:)$/;
/** A recipe also runs the product, whose old version is meant to fail. So only such scripts count below the command. */
const NAMED_AS_CHECK = /test|spec|check|lint|verify|(^|\W|_)ci(\W|_|$)/i;
/** These tools keep their commands in one table, beside the dependencies. */
const TABLES: Record<string, string> = { uv: "", poetry: "", hatch: "hatch.envs", pdm: "pdm.scripts", task: "taskipy" };

const wordsOf = (text: string): string[] => text.match(/[^\s;&|()<>`'",@[\]][^\s;&|()<>`'",[\]]*/g) ?? [];

/** The programs that a text starts, and the files that it gives to an interpreter. */
function programsIn(text: string): string[] {
  return text.split(/[\n;&|(`]/).flatMap((command) => {
    const [program = "", file] = wordsOf(command).filter((word) => !PREFIX.test(word));
    if (INTERPRETER.test(posix.basename(program))) return file ?? [];
    return program.includes("/") ? program : [];
  });
}

function manifestOf(text = ""): { scripts?: Record<string, unknown> } {
  return Object(parseJson(text.replace(/^\uFEFF/, "")));
}

/** The scripts that these words start, with their `pre` and `post` scripts. */
function scriptsNamed(scripts: Record<string, unknown> = {}, words: Set<string>): [string, unknown][] {
  const prefixes = [...words].flatMap((word) => /^(\w.*:)\*+$/.exec(word)?.[1] ?? []);
  const isNamed = (name: string) =>
    words.has(name) || (name === "test" && words.has("t")) || prefixes.some((prefix) => name.startsWith(prefix));
  return Object.entries(scripts).filter(([name]) => isNamed(name) || isNamed(name.replace(/^(pre|post)/, "")));
}

/** A pyproject.toml as the tables of the tools that these words start, and the rest. */
function splitTables(text: string, words: Set<string>): [tools: string, rest: string] {
  const names = [...words].map((word) => (Object.hasOwn(TABLES, word) ? TABLES[word] : word)).filter(Boolean);
  const isTools = (table: string) =>
    names.some((name) => `${/^\[+tool\.([^\]]*)/.exec(table)?.[1]}.`.startsWith(`${name}.`));
  const tables = text.split(/^(?=\[+[\w."-]+\]+\s*(?:#.*)?$)/m).map((table) => `${table.trimEnd()}\n`);
  return [tables.filter(isTools).join(""), tables.filter((table) => !isTools(table)).join("")];
}

/** Follows the command through the base's recipes. Returns all their words, and the scripts that they start. */
async function follow(command: string, { changed, base }: ChangeToCheck) {
  const words = new Set<string>();
  const scripts = new Set<string>();
  const folders = new Set(["."]);
  const texts = new Set([command]);
  for (const text of texts) {
    for (const word of wordsOf(text)) words.add(word.includes("bin/") ? posix.basename(word) : word);
    for (const [, folder = ""] of text.matchAll(/(?:\bcd|\s-C|--prefix|--dir|--cwd)[ =]+["']?([\w./-]+)/g))
      folders.add(folder);
    const inFolders = (names: string[]) =>
      [...folders].flatMap((folder) => names.map((name) => posix.join(folder, name)));
    const started = inFolders(programsIn(text).filter((path) => text === command || NAMED_AS_CHECK.test(path)));
    for (const path of started) scripts.add(path);
    const usual = { make: "Makefile", just: "justfile", task: "Taskfile.yml", tox: "tox.ini" };
    const recipes = inFolders(Object.entries(usual).flatMap(([program, file]) => (words.has(program) ? file : [])));
    for (const path of [...recipes, ...started.filter((path) => /(^|\/)[^.]+(\.(ba)?sh)?$/.test(path))])
      texts.add((await base(path)) ?? "");
    if (![...words].some((word) => RUNS_PACKAGE_SCRIPTS.test(word))) continue;
    for (const path of [
      ...inFolders(["package.json"]),
      ...changed.filter((path) => /(^|\/)package\.json$/.test(path)),
    ]) {
      for (const [, script] of scriptsNamed(manifestOf(await base(path)).scripts, words)) texts.add(String(script));
    }
  }
  return { words, scripts };
}

/** For each file in which the change alters what the command runs: the commit's file, with the base's recipe. */
export async function baseRecipes(command: string, change: ChangeToCheck): Promise<Map<string, string>> {
  const { words, scripts } = await follow(command, change);
  const uses = (program: RegExp) => [...words].some((word) => program.test(word));
  const recipes = new Map<string, string>();
  for (const path of change.changed) {
    const name = posix.basename(path);
    const isWhole = scripts.has(path) || RECIPES.some(([program, file]) => file.test(name) && uses(program));
    const hasScripts = name === "package.json" && uses(RUNS_PACKAGE_SCRIPTS);
    const before = isWhole || hasScripts || name === "pyproject.toml" ? await change.base(path) : undefined;
    if (before === undefined) continue;
    const after = isWhole ? undefined : await change.commit(path);
    if (isWhole) recipes.set(path, before);
    else if (after === undefined) continue;
    else if (hasScripts) {
      const [old, current] = [manifestOf(before), manifestOf(after)];
      const [was, is] = [old, current].map(({ scripts }) => scriptsNamed(scripts, words).sort());
      if (was?.length && JSON.stringify(was) !== JSON.stringify(is))
        recipes.set(path, `${JSON.stringify({ ...current, scripts: old.scripts }, undefined, 2)}\n`);
    } else {
      const [[was], [is, rest]] = [splitTables(before, words), splitTables(after, words)];
      if (was !== is) recipes.set(path, `${rest}${was}`);
    }
  }
  return recipes;
}

export const isTestFile = (path: string) =>
  /(^|\/)(tests?|specs?|__tests__)\/|(^|[/._-])(tests?|spec)[._][^/]*$|[a-z]Tests?\.\w+$/.test(path);
