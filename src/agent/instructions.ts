// What the repository tells any agent. It comes from the trusted commit, so a pull request cannot instruct its reviewer.

import { posix } from "node:path";
import picomatch from "picomatch";
import type { Git } from "../git/git.js";
import { readTexts } from "../git/objects.js";
import { clip, paragraphs } from "../lib/format.js";
import { withUnixLineEnds } from "../lib/markdown-parser.js";
import { proseOf } from "../lib/prose.js";
import { repositoryInstructions } from "./prompts.js";
import type { Call } from "./understand.js";

const AT_THE_TOP = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md"];
const OF_A_FOLDER = /\/(AGENTS|CLAUDE)\.md$/;
/** Copilot's files for the paths that their `applyTo` names. */
const BY_GLOB = /^\.github\/instructions\/.*\.instructions\.md$/;
const FRONT_MATTER = /^---\n([\s\S]*?)\n---\n/;
const IMPORT = /(?<=^|\s)@([\w.][^\s@]*?)(?=[.,;:!?)]*(\s|$))/g;
const MOST_IMPORT_DEPTH = 5;
const MOST_IMPORTS = 50;
/** For all that is given at one time. */
const MOST_CHARACTERS = 40_000;

interface InstructionFile {
  path: string;
  /** Where it applies: "" for everywhere, a folder with its slash, or Copilot's globs. */
  scope: string;
}

interface ScopedFile extends InstructionFile {
  appliesTo(path: string): boolean;
}

const importsOf = (path: string, text: string) =>
  [...(text.includes("@") ? proseOf(text) : "").matchAll(IMPORT)]
    .map(([, name = ""]) => posix.join(posix.dirname(path), name))
    .filter((imported) => !imported.startsWith("../"))
    .slice(0, MOST_IMPORTS);

function globsOf(text: string): string[] {
  const value = /^applyTo:(.*(?:\n\s+-.*)*)/m.exec(FRONT_MATTER.exec(text)?.[1] ?? "")?.[1] ?? "";
  // Commas part the globs, except inside braces.
  return value.replace(/^\s*\[|\]\s*$|\n\s+-/g, ",").match(/(?:\{[^{}]*\}|[^\s,"'{}])+/g) ?? [];
}

export class Instructions {
  /** By scope, the lines that the model has. */
  private readonly given = new Map<string, Set<string>>();
  private readonly taken = new Set<ScopedFile>();
  private scoped?: Promise<ScopedFile[]>;

  constructor(
    private readonly git: Git,
    private readonly commit: string,
  ) {}

  forEverywhere(): Promise<string> {
    return this.give(AT_THE_TOP.map((path) => ({ path, scope: "" })));
  }

  /** Those that apply to any of these paths and were not given before. */
  async forPaths(paths: string[]): Promise<string> {
    if (paths.length === 0) return "";
    const due = (await this.findScoped()).filter((file) => !this.taken.has(file) && paths.some(file.appliesTo));
    for (const file of due) this.taken.add(file);
    return this.give(due);
  }

  /** A fresh conversation has only those that apply everywhere. */
  forgetScoped(): void {
    for (const { scope } of this.taken) this.given.delete(scope);
    this.taken.clear();
  }

  /** Lists the whole tree, so it is worth starting before the first call needs it. */
  findScoped(): Promise<ScopedFile[]> {
    this.scoped ??= this.git(["ls-tree", "-r", "-z", "--name-only", this.commit]).then(async (listing) => {
      const paths = listing.split("\0");
      const ofFolders = paths
        .filter((path) => OF_A_FOLDER.test(path) && !AT_THE_TOP.includes(path))
        .map((path) => ({ path, scope: `${posix.dirname(path)}/` }))
        .sort((a, b) => a.scope.length - b.scope.length)
        .map((file) => ({ ...file, appliesTo: (path: string) => `${path}/`.startsWith(file.scope) }));
      const texts = await this.read(paths.filter((path) => BY_GLOB.test(path)));
      const byGlob = [...texts].map(([path, text]) => {
        const globs = globsOf(text);
        const matches = picomatch(globs, { dot: true });
        return { path, scope: globs.join(", "), appliesTo: (worked: string) => matches(worked) };
      });
      return [...ofFolders, ...byGlob];
    });
    return this.scoped;
  }

  private async read(paths: string[]): Promise<Map<string, string>> {
    const texts = await readTexts(this.git, this.commit, paths);
    return new Map([...texts].map(([path, text]) => [path, withUnixLineEnds(clip(text, MOST_CHARACTERS))]));
  }

  /** A file that mostly repeats one which applies here too, as `CLAUDE.md` often does `AGENTS.md`, gives only the rest. */
  private unseenPart(text: string, scope: string): string {
    const around = [...this.given].filter(([other]) => scope.startsWith(other)).map(([, lines]) => lines);
    const lines = text.split("\n").filter((line) => line.trim());
    const unseen = lines.filter((line) => !around.some((known) => known.has(line.trim())));
    this.given.set(scope, new Set([...(this.given.get(scope) ?? []), ...lines.map((line) => line.trim())]));
    const part = unseen.length * 2 < lines.length ? unseen.join("\n") : text.trim();
    // Headings and imports alone say nothing.
    return part.replace(/^(#.*|@\S+)$/gm, "").trim() && part;
  }

  private async give(files: InstructionFile[]): Promise<string> {
    const parts: string[] = [];
    const seen = new Set(files.map(({ path }) => path));
    for (let depth = 0, level = files; depth <= MOST_IMPORT_DEPTH && level.length > 0; depth++) {
      const texts = await this.read(level.map(({ path }) => path));
      level = level.flatMap(({ path, scope }) => {
        const text = texts.get(path)?.replace(FRONT_MATTER, "") ?? "";
        const part = this.unseenPart(text, scope);
        if (part) parts.push(repositoryInstructions(path, scope, part));
        const imports = importsOf(path, text).filter((imported) => !seen.has(imported) && seen.add(imported));
        return imports.map((imported) => ({ path: imported, scope }));
      });
    }
    return clip(paragraphs(...parts), MOST_CHARACTERS);
  }
}

/** The paths of the checkout that a call may work on. Any word of a command may be one. */
export function pathsInCall({ args }: Call, workspace: string): string[] {
  const words = typeof args.command === "string" ? args.command.slice(0, 2000).split(/[\s'"=:;&|()<>]+/) : [];
  return [args.file_path, args.path, ...words]
    .flatMap((word) => (typeof word === "string" ? posix.relative(workspace, posix.resolve(workspace, word)) : []))
    .filter((path) => path && !path.startsWith("../"));
}
