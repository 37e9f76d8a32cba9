// `record-demo`: a terminal on a virtual display, and two commands that film it. All of it runs in the sandbox.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { AgentExtras } from "../../agent/session.js";
import { messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import { proseOf } from "../../lib/prose.js";
import type { Feature, Setup } from "../../run/context.js";
import { addNote } from "../../run/journal.js";
import { pathOutside } from "../../sandbox/host.js";
import type { Task } from "../../trigger/task.js";
import { installPackages } from "../apt/apt.js";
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

function goWithout({ journal }: Setup, why: string): AgentExtras {
  log.warning(`No demo can be recorded. ${why}`);
  addNote(journal, `No demo was recorded. ${why}`);
  return {};
}

function obstacle({ config, plan }: Setup): string | undefined {
  if (plan.fork) return "Nothing from a fork is run.";
  if (!config["upload-artifacts"] || !config["artifact-extensions"].includes("gif"))
    return "It needs `upload-artifacts: true`, and `gif` in `artifact-extensions`.";
  return undefined;
}

function missingPackages({ job }: Setup): string[] {
  const folders = pathOutside(job).split(delimiter);
  return Object.entries(PACKAGES).flatMap(([program, packages]) =>
    folders.some((folder) => existsSync(join(folder, program))) ? [] : packages,
  );
}

let prepared = false;

/** The demo is the tail of a request, so when it cannot be had, the rest goes on and the comment says why. */
export const feature: Feature = {
  async prepare(setup) {
    if (!asksForDemo(setup.journal.state.task)) return {};
    const why = obstacle(setup);
    if (why) return goWithout(setup, why);
    const missing = missingPackages(setup);
    try {
      if (missing.length > 0) await installPackages(setup, missing);
      prepared = true;
      return {};
    } catch (error) {
      return goWithout(setup, `Install ${missing.join(", ")} in an earlier step: ${code(messageOf(error))}`);
    }
  },

  async start(workplace) {
    if (!prepared) return {};
    const terminal = new Terminal(workplace);
    try {
      await terminal.open();
      const recorder = new Recorder(workplace, terminal);
      return {
        env: terminal.env,
        prompt: PROCEDURE,
        allow: ["tmux send-keys", "tmux capture-pane", "ffmpeg", "record-start", "record-stop"],
        commands: { "record-start": () => recorder.start(), "record-stop": () => recorder.stop() },
        stop: () => recorder.close().finally(() => terminal.close()),
      };
    } catch (error) {
      await terminal.close();
      return goWithout(workplace, `The virtual display did not start: ${code(messageOf(error))}`);
    }
  },
};

/** The word by itself or as `/demo`, and not as part of `demo/app.ts`, `my-demo` or `demographics`. */
const DEMO = /(?<![\w./@-])\/?(?:demos?|demonstrate|demonstration)(?![\w/-]|\.\w)/i;

export const asksForDemo = ({ intent, text }: Pick<Task, "intent" | "text">) =>
  intent === "demo" || (intent === "change" && DEMO.test(proseOf(text)));
