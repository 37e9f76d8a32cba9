import { oneLine } from "../text/format.js";
import { code } from "../text/markdown.js";
import { redact } from "../text/redact.js";
import { messageOf } from "../values/error.js";
import { addNote, type Journal } from "../values/journal.js";
import { log } from "./log.js";

/** An optional part failed and the run goes on without it. The log and the comment both say so. */
export function goOnWithout(journal: Journal, what: string, error: unknown): void {
  // Before it is cut, as half a secret would no longer be recognised.
  const cause = redact(messageOf(error));
  log.warning(`${what}: ${oneLine(cause, 2000)}`);
  addNote(journal, `${what}: ${code(cause)}`);
}
