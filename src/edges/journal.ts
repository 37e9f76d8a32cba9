import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Journal, RunState } from "../values/journal.js";
import { NO_USAGE } from "../values/models.js";
import type { Request } from "../values/request.js";
import type { Folders } from "./folders.js";

const fileIn = (folders: Folders) => join(folders.private, "journal.json");

function journalOf(folders: Folders, state: RunState): Journal {
  const file = fileIn(folders);
  return {
    state,
    save(change) {
      Object.assign(state, change);
      // A kill in the middle of a write must leave the earlier state whole.
      writeFileSync(`${file}.new`, JSON.stringify(state));
      // Renaming over a file would make ext4 flush it to disk, which takes milliseconds.
      rmSync(file, { force: true });
      renameSync(`${file}.new`, file);
    },
  };
}

export function startJournal(folders: Folders, request: Request, model: string): Journal {
  const journal = journalOf(folders, {
    key: basename(folders.root).replace("infer-", ""),
    startedAt: Date.now(),
    request,
    model,
    agent: { todos: [], answer: "", toolCalls: 0, failedToolCalls: 0, failures: [], blocked: [], usage: NO_USAGE },
    sent: [],
    heads: {},
    notes: [],
  });
  journal.save();
  return journal;
}

export function reopenJournal(folders: Folders): Journal {
  const file = fileIn(folders);
  return journalOf(folders, JSON.parse(readFileSync(existsSync(file) ? file : `${file}.new`, "utf8")));
}
