import { type Dirent, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { count } from "../../lib/format.js";
import { pathToRead, type ToolScope } from "./reach.js";
import { NOTE_CHARACTERS } from "./read.js";
import { searchUnder } from "./ripgrep.js";

const DEFAULT_ENTRIES = 300;
const DEFAULT_DEPTH = 3;
const REMARK_CHARACTERS = 24;

export interface TreeRequest {
  path?: string;
  max_depth?: number;
  max_files?: number;
  show_hidden?: boolean;
  respect_gitignore?: boolean;
}

interface Branch {
  path: string;
  line: string;
  depth: number;
  inside: Branch[];
  /** How many of its entries found no room. */
  left: number;
}

/** The files that git does not ignore, and the folders that lead to them. */
async function unignored(root: string): Promise<Set<string>> {
  const paths = new Set([root]);
  await searchUnder(root, ["--files"], (file) => {
    for (let path = file; !paths.has(path); path = dirname(path)) paths.add(path);
  });
  return paths;
}

const foldersFirst = (a: Dirent, b: Dirent) =>
  Number(b.isDirectory()) - Number(a.isDirectory()) || (a.name < b.name ? -1 : 1);

/** Fills its room level by level, so that one large folder cannot push out its neighbours. */
export async function drawTree(request: TreeRequest, scope: ToolScope): Promise<string> {
  const { path = ".", max_depth, max_files, show_hidden, respect_gitignore = true } = request;
  const root = pathToRead(path, scope);
  const kept = respect_gitignore ? await unignored(root) : undefined;
  const isKept = (entry: string) => kept?.has(entry) ?? true;
  const entriesOf = (folder: string) =>
    readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => name !== ".git" && (show_hidden || !name.startsWith(".")))
      .filter((entry) => !entry.isFile() || isKept(join(folder, entry.name)))
      .sort(foldersFirst);

  const top: Branch = { path: root, line: path, depth: 0, inside: [], left: 0 };
  const open = [top];
  let entries = max_files || DEFAULT_ENTRIES;
  let room = scope.room - NOTE_CHARACTERS - path.length;
  for (const folder of open) {
    const depth = folder.depth + 1;
    for (const entry of entriesOf(folder.path)) {
      const line = `${"  ".repeat(depth)}${entry.name}${entry.isDirectory() ? "/" : ""}`;
      const branch = { path: join(folder.path, entry.name), line, depth, inside: [], left: 0 };
      room -= line.length + (entry.isDirectory() ? REMARK_CHARACTERS : 1);
      if (entries-- <= 0 || room < 0) folder.left++;
      else {
        folder.inside.push(branch);
        if (entry.isDirectory() && !isKept(branch.path)) branch.line += " (ignored or empty)";
        else if (entry.isDirectory() && depth < (max_depth || DEFAULT_DEPTH)) open.push(branch);
      }
    }
  }

  const draw = ({ line, left, inside }: Branch): string[] => [
    left > 0 ? `${line} (${count(left)} not shown)` : line,
    ...inside.flatMap(draw),
  ];
  const isCut = open.some(({ left }) => left > 0);
  return [...draw(top), ...(isCut ? ["[For what is not shown, name its folder or use Glob.]"] : [])].join("\n");
}
