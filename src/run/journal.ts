// What the post step needs in order to finish a run whose main step was killed. It holds no secret.

import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { AgentState } from "../agent/state.js";
import type { NetworkState } from "../broker/network/blocked.js";
import type { DeliveryState } from "../delivery/state.js";
import type { Artifacts } from "../features/artifacts.js";
import { messageOf, unlessDiskFull } from "../lib/errors.js";
import { oneLine } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import { redact } from "../lib/redact.js";
import { NO_USAGE } from "../models/chat.js";
import type { ReportState } from "../report/comment.js";
import type { ReviewState } from "../review/state.js";
import type { Folders } from "../sandbox/folders.js";
import type { Task } from "../trigger/task.js";
import type { WorkPlan } from "../workspace/plan.js";
import type { WorkspaceState } from "../workspace/state.js";
import type { Ending } from "./context.js";

interface RunState {
  model: string;
  /** The sender may ask, so the run may write to the thread. */
  admitted?: boolean;
  /** The run takes turns with others on its thread. */
  listens?: boolean;
  /** It is waiting for its turn. */
  waiting?: boolean;
  /** The ids of the later requests that it took. */
  taken?: string[];
  plan?: WorkPlan;
  ending?: Ending;
  diskFull?: boolean;
}

/** Each part is written only by the folder of its name. */
interface Parts {
  run: RunState;
  agent: AgentState;
  workspace: WorkspaceState;
  broker: NetworkState;
  review: ReviewState;
  delivery: DeliveryState;
  report: ReportState;
  features: { artifacts?: Artifacts };
}

interface Saved extends Readonly<Parts> {
  /** Tells this step's comment and branches from those of another job in the same workflow run. */
  readonly key: string;
  readonly startedAt: number;
  readonly task: Task;
  readonly notes: string[];
}

export interface Journal extends Saved {
  /** Applies the change, and writes the whole journal down. */
  save<Name extends keyof Parts>(part: Name, change?: Partial<Parts[Name]>): void;
  /** Adds a remark to the comment, once. */
  note(text: string): void;
  /** An optional part failed and the run goes on without it. The log and the comment both say so. */
  noteFailure(what: string, error: unknown): void;
}

const fileIn = (folders: Folders) => join(folders.private, "journal.json");

function journalOf(file: string, saved: Saved): Journal {
  const write = () =>
    unlessDiskFull(() => {
      // A kill in the middle of a write must leave the earlier state whole.
      writeFileSync(`${file}.new`, JSON.stringify(saved));
      // Renaming over a file would make ext4 flush it to disk, which takes milliseconds.
      rmSync(file, { force: true });
      renameSync(`${file}.new`, file);
    });
  function note(text: string): void {
    if (!saved.notes.includes(text)) saved.notes.push(text);
    write();
  }
  return {
    ...saved,
    save(part, change) {
      Object.assign(saved[part], change);
      write();
    },
    note,
    noteFailure(what, error) {
      // Redact before cutting: half a secret would no longer be recognised.
      const cause = redact(messageOf(error));
      log.warning(`${what}: ${oneLine(cause, 2000)}`);
      note(`${what}: ${code(cause)}`);
    },
  };
}

export function startJournal(folders: Folders, task: Task, model: string): Journal {
  const journal = journalOf(fileIn(folders), {
    key: basename(folders.root).replace("infer-", ""),
    startedAt: Date.now(),
    task,
    notes: [],
    run: { model },
    agent: {
      todos: [],
      answer: "",
      outcome: {},
      toolCalls: 0,
      failedToolCalls: 0,
      failures: [],
      blocked: [],
      usage: NO_USAGE,
    },
    workspace: {},
    broker: { blockedHosts: [], untold: [] },
    review: {},
    delivery: { sent: [], heads: {} },
    report: {},
    features: {},
  });
  journal.save("run");
  return journal;
}

export function reopenJournal(folders: Folders): Journal {
  const file = fileIn(folders);
  return journalOf(file, JSON.parse(readFileSync(existsSync(file) ? file : `${file}.new`, "utf8")));
}
