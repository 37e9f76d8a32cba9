// What the model is told of its files with a turn's results, while it can still mend them. Each file is named once.

import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { codeList } from "../lib/markdown.js";
import { secretsInText } from "../lib/secret-scan.js";
import type { PlannedRun } from "../run/context.js";
import { onlyReads } from "../tools/only-reads.js";
import { type WithheldFile, withheldForSecrets } from "../workspace/secrets.js";
import type { Worktree } from "../workspace/worktree.js";
import { byProductsNote, ignoredNote, secretsNote } from "./prompts.js";
import type { Call } from "./understand.js";

type Noter = (calls: Call[]) => Promise<string | undefined>;

const MOST_NAMED = 10;
const MAKES_A_KEY = /\b(openssl|gpg|certtool|mkcert|keytool)\b|keygen|gen(erate)?[_-]?(key|cert)|\.(pem|key)\b/i;

function secretNoter({ journal, plan }: PlannedRun, worktree: Worktree, told: Set<string>): Noter {
  // Only git can say whether a secret is new and in a file that gets committed. Asking it after every call would be slow.
  async function justWritten(calls: Call[]): Promise<WithheldFile[]> {
    const writing = plan.route === "none" ? [] : calls.filter(({ tool }) => tool && !tool.readsOnly);
    const typed = JSON.stringify(writing.map(({ args }) => args)).replace(/\\[nrt"]/g, " ");
    const makesKey = writing.some(({ args }) => MAKES_A_KEY.test(String(args.command ?? "")));
    const isLikely = makesKey || (writing.length > 0 && (await secretsInText(typed, "calls")).length > 0);
    return isLikely ? worktree.previewSecrets() : [];
  }

  return async (calls) => {
    const written = await justWritten(calls).catch((error) => void log.debug(messageOf(error)));
    const files = [...(written ?? []), ...withheldForSecrets(journal)].filter(
      ({ path }) => !told.has(path) && told.add(path),
    );
    return files.length > 0 ? secretsNote(files) : undefined;
  };
}

/** A file among `withSecrets` will not be committed, and has had its own note. */
function byProductNoter(worktree: Worktree, withSecrets: Set<string>): Noter {
  const told = new Set<string>();
  return async (calls) => {
    if (!calls.some((call) => call.tool && call.name === "Bash" && !onlyReads(call))) return undefined;
    const paths = await worktree.byProducts().catch(() => []);
    const unnamed = paths.filter((path) => !withSecrets.has(path) && !told.has(path) && told.add(path));
    return unnamed.length > 0 ? byProductsNote(codeList(unnamed, MOST_NAMED)) : undefined;
  };
}

export function fileNoter(run: PlannedRun, worktree: Worktree): (calls: Call[]) => Promise<string[]> {
  const ignored: Noter = async () => {
    const paths = await worktree.ignoredFiles.takeNew();
    return paths.length > 0 ? ignoredNote(paths) : undefined;
  };
  const withSecrets = new Set<string>();
  const [secrets, byProducts] = [secretNoter(run, worktree, withSecrets), byProductNoter(worktree, withSecrets)];
  return async (calls) => {
    const first = await Promise.all([ignored(calls), secrets(calls)]);
    return [...first, await byProducts(calls)].filter((note) => note !== undefined);
  };
}
