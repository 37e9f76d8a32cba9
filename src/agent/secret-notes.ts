// Telling the model of files that hold a secret, while it can still mend them.

import { messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { secretsInText } from "../lib/secret-scan.js";
import type { PlannedRun } from "../run/context.js";
import { type WithheldFile, withheldForSecrets, withheldList } from "../workspace/secrets.js";
import type { Worktree } from "../workspace/worktree.js";
import type { Call } from "./understand.js";

const MAKES_A_KEY = /\b(openssl|gpg|certtool|mkcert|keytool)\b|keygen|gen(erate)?[_-]?(key|cert)|\.(pem|key)\b/i;

export const secretsNote = (files: WithheldFile[]) =>
  `The changes to these files are left out of every commit, so the work is incomplete:
${withheldList(files)}
Take each secret out: read it from the environment, use a placeholder, or have a test make its key when it runs. Delete a file that is not needed. Never disguise a secret. If the task needs it there, say so in your reply.`;

/** Returns a function that gives the note, if any, to go with these calls' results. Each file is named once. */
export function secretNoter({ journal, plan }: PlannedRun, worktree: Worktree): (calls: Call[]) => Promise<string[]> {
  const told = new Set<string>();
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
    return files.length > 0 ? [secretsNote(files)] : [];
  };
}
