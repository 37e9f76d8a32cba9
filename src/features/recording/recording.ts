// `record-demo`: a terminal on a virtual display, and two commands that film it. All of it runs in the sandbox.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import { messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import { proseOf } from "../../lib/prose.js";
import type { PlannedRun, RunContext } from "../../run/context.js";
import { hostPath } from "../../sandbox/host.js";
import type { Task } from "../../trigger/task.js";
import { installPackages } from "../apt/apt.js";
import type { Feature } from "../features.js";
import { MOST_SECONDS, Recorder } from "./recorder.js";
import { Terminal } from "./terminal.js";

/** By the program that each is needed for. */
const PACKAGES = {
  Xvfb: ["xvfb"],
  xterm: ["xterm", "fonts-dejavu-core"],
  tmux: ["tmux"],
  script: ["bsdutils"],
  ffmpeg: ["ffmpeg"],
};

const PROCEDURE = `If the request asks for a demo, record it last, once the work is done. The tmux session \`demo\` is a terminal in the checkout. Type with \`tmux send-keys -t demo 'COMMAND' Enter\`, and read the screen with \`tmux capture-pane -p -t demo\`. Rehearse until it works, and clear the screen. Then make one take in a single Bash call, pausing so that a viewer can read:
record-start && tmux send-keys -t demo 'COMMAND' Enter && sleep 3 && record-stop
A take ends after ${MOST_SECONDS} seconds, and a new one replaces it. record-start also reopens the session if it is gone. The GIF is added to your reply for you.`;

function goWithout({ journal }: RunContext, why: string): Record<string, never> {
  log.warning(`No demo can be recorded. ${why}`);
  journal.note(`No demo was recorded. ${why}`);
  return {};
}

function obstacle({ config, plan }: PlannedRun): string | undefined {
  if (plan.fork) return "Nothing from a fork is run.";
  if (!config["upload-artifacts"] || !config["artifact-extensions"].includes("gif"))
    return "It needs `upload-artifacts: true`, and `gif` in `artifact-extensions`.";
  return undefined;
}

function missingPackages(): string[] {
  const folders = hostPath();
  return Object.entries(PACKAGES).flatMap(([program, packages]) =>
    folders.some((folder) => existsSync(join(folder, program))) ? [] : packages,
  );
}

async function startRecording(session: Session): Promise<AgentExtras> {
  const terminal = new Terminal(session);
  try {
    await terminal.open();
    const recorder = new Recorder(session, terminal);
    return {
      prompt: PROCEDURE,
      allow: ["tmux send-keys", "tmux capture-pane", "ffmpeg", "record-start", "record-stop"],
      commands: { "record-start": () => recorder.start(), "record-stop": () => recorder.stop() },
      stop: () => recorder.close().finally(() => terminal.close()),
    };
  } catch (error) {
    await terminal.close();
    return goWithout(session.run, `The virtual display did not start: ${code(messageOf(error))}`);
  }
}

/** The demo is the tail of a request, so when it cannot be had, the rest goes on and the comment says why. */
export async function prepareRecording(run: PlannedRun): Promise<Feature> {
  const why = obstacle(run);
  if (why) return goWithout(run, why);
  const missing = missingPackages();
  try {
    if (missing.length > 0) await installPackages(run, missing);
  } catch (error) {
    return goWithout(run, `Install ${missing.join(", ")} in an earlier step: ${code(messageOf(error))}`);
  }
  // With TMUX_TMPDIR instead, tmux would fall back to the user's own server if that folder went missing.
  return { env: { TMUX: join(run.folders.agent, "tmux.sock") }, start: startRecording };
}

/** The word by itself or as `/demo`, and not as part of `demo/app.ts`, `my-demo` or `demographics`. */
const DEMO = /(?<![\w./@-])\/?(?:demos?|demonstrate|demonstration)(?![\w/-]|\.\w)/i;

export const asksForDemo = ({ intent, text }: Pick<Task, "intent" | "text">) =>
  intent === "demo" || (intent === "change" && DEMO.test(proseOf(text)));
