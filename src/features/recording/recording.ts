import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentExtras, Session } from "../../agent/session.js";
import { serially } from "../../lib/async.js";
import { messageOf } from "../../lib/errors.js";
import { log } from "../../lib/log.js";
import { code } from "../../lib/markdown.js";
import { proseOf } from "../../lib/prose.js";
import type { PlannedRun, RunContext } from "../../run/context.js";
import { hostPath } from "../../sandbox/host.js";
import { programOutput, type RunningProgram } from "../../sandbox/process.js";
import type { Task } from "../../trigger/task.js";
import { installPackages } from "../apt.js";
import { MOST_EMBEDDED_BYTES } from "../artifacts.js";
import type { Feature } from "../features.js";
import { printed, SCREEN, Terminal } from "./terminal.js";

const MOST_SECONDS = 60;
const STOP_MS = 10_000;
const CONVERT_MS = 120_000;

const FFMPEG = ["ffmpeg", "-hide_banner", "-loglevel", "error", "-y"];

/** Tried in turn until the GIF is small enough to embed. */
const QUALITIES = ["fps=10", "fps=4,scale=960:-1", "fps=1,scale=640:-1"];
/** The palette is made first, in a pass of its own: in one pass, every frame would be held in memory. */
const CONVERT = `set -e
take=$1 gif=$2 quality=$3; shift 3
"$@" -i "$take" -vf "$quality,mpdecimate,palettegen=max_colors=64" "$take.png"
"$@" -i "$take" -i "$take.png" -lavfi "$quality,mpdecimate[frames];[frames][1]paletteuse=dither=none" -final_delay 300 "$take.gif"
mkdir -p "\${gif%/*}"
mv -f "$take.gif" "$gif"
wc -c < "$gif"`;

/** Films the display. The agent's calls take turns, so a stop never overtakes its start. */
function recorderOn(terminal: Terminal, { run, workspace }: Session) {
  const take = join(run.folders.agent, "take.nut");
  const inTurn = serially();
  let filming: RunningProgram | undefined;

  const start = () =>
    inTurn(async () => {
      await endTake();
      const spawnOptions = await terminal.open();
      const source = ["-f", "x11grab", "-draw_mouse", "0", "-video_size", SCREEN, "-framerate", "10"];
      // Without these, ffmpeg studies the display for seconds before it writes a frame.
      const promptly = ["-probesize", "32", "-fpsprobesize", "0", "-progress", "pipe:1", "-stats_period", "0.1"];
      const input = ["-i", spawnOptions.env.DISPLAY ?? "", "-t", String(MOST_SECONDS)];
      // Each frame is written at once, so a take that is killed can still be converted.
      const frames = ["-c:v", "png", "-compression_level", "1", "-flush_packets", "1", take];
      const argv = [...FFMPEG, ...source, ...promptly, ...input, ...frames];
      const ffmpeg = workspace.sandbox.launch(argv, spawnOptions);
      await printed(ffmpeg, /frame=[1-9]/);
      filming = ffmpeg;
      return { code: 0, output: "Recording.\n" };
    });

  const stop = () =>
    inTurn(async () => {
      if (!(await endTake())) return { code: 1, output: "Nothing is being recorded. Run record-start first.\n" };
      const { sandbox, spawnOptions } = workspace;
      const gif = join(run.folders.artifacts, "demo.gif");
      for (const quality of QUALITIES) {
        const argv = ["sh", "-c", CONVERT, "sh", take, gif, quality, ...FFMPEG];
        const size = Number(await programOutput(sandbox, argv, { ...spawnOptions, timeoutMs: CONVERT_MS }));
        if (size <= MOST_EMBEDDED_BYTES) return { code: 0, output: `Saved ${gif}.\n` };
      }
      return { code: 1, output: "The GIF is too large to show. Make a shorter take.\n" };
    });

  /** Keeps a take that the agent forgot to stop, unless the run is being cut short. */
  async function close(): Promise<void> {
    if (run.signal.aborted) filming?.kill("SIGKILL");
    else await stop().catch((error) => log.warning(`The demo could not be saved. ${messageOf(error)}`));
  }

  /** Says whether there was one. It may have reached its cap already. */
  async function endTake(): Promise<boolean> {
    const ffmpeg = filming;
    if (!ffmpeg) return false;
    filming = undefined;
    const timer = setTimeout(() => ffmpeg.kill("SIGKILL"), STOP_MS);
    ffmpeg.stdin.end("q");
    await ffmpeg.exit;
    clearTimeout(timer);
    return true;
  }

  return { start, stop, close };
}

// `record-demo`: a terminal on a virtual display, and two commands that film it. All of it runs in the sandbox.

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
    const recorder = recorderOn(terminal, session);
    return {
      prompt: PROCEDURE,
      allow: ["tmux send-keys", "tmux capture-pane", "ffmpeg", "record-start", "record-stop"],
      commands: { "record-start": recorder.start, "record-stop": recorder.stop },
      stop: () => recorder.close().finally(() => terminal.close()),
    };
  } catch (error) {
    await terminal.close();
    return goWithout(session.run, `The virtual display did not start: ${code(messageOf(error))}`);
  }
}

/** The demo is the tail of a request, so when it cannot be had, the rest goes on and the comment says why. */
export async function prepareRecording(run: PlannedRun): Promise<Feature> {
  if (run.plan.fork) return goWithout(run, "Nothing from a fork is run.");
  if (!run.config["upload-artifacts"] || !run.config["artifact-extensions"].includes("gif"))
    return goWithout(run, "It needs `upload-artifacts: true`, and `gif` in `artifact-extensions`.");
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
