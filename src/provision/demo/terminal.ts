import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Workplace } from "../../edges/feature.js";
import { output, type Running, run } from "../../edges/process.js";
import { BothEnds } from "../../text/format.js";

export const SCREEN = "1280x720";
const START_MS = 30_000;

/** 105 by 30 cells of this font fill the screen. */
const LOOK = ["-geometry", "105x30+0+0", "-fa", "DejaVu Sans Mono", "-fs", "15", "-bg", "black", "-fg", "gray90"];

/** Resolves with what the program prints that matches, and rejects with its complaint if it ends or stays silent. */
export function printed(running: Running, pattern: RegExp): Promise<string> {
  const complaint = new BothEnds(1000);
  let text = "";
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => running.kill("SIGKILL"), START_MS).unref();
    running.stderr.setEncoding("utf8").on("data", (piece) => complaint.add(piece));
    running.stdout.setEncoding("utf8").on("data", (piece) => {
      text = (text + piece).slice(-1000);
      const found = pattern.exec(text);
      if (!found) return;
      clearTimeout(timer);
      resolve(found[0]);
    });
    running.exit.then((code) => reject(new Error(complaint.toString().trim() || `It ended with exit code ${code}.`)));
  });
}

/** An Xauthority entry for any display. The runner's other users can reach the display's socket, but lack this. */
function authority(): Buffer {
  const counted = (bytes: Buffer) => Buffer.concat([Buffer.from([0, bytes.length]), bytes]);
  const fields = [Buffer.alloc(0), Buffer.alloc(0), Buffer.from("MIT-MAGIC-COOKIE-1"), randomBytes(16)];
  return Buffer.concat([Buffer.from([0xff, 0xff]), ...fields.map(counted)]);
}

// The window attaches by itself. A take that began before that would film an empty screen.
const AWAIT_WINDOW = 'until [ -n "$(tmux list-clients -t demo)" ]; do sleep 0.05; done; echo attached';

/** A display and a tmux server of this run's own, so that two jobs on one runner never meet. */
export async function openTerminal({ sandbox, place: usual, folders }: Workplace) {
  const XAUTHORITY = join(folders.shared, "xauthority");
  const TMUX_TMPDIR = join(folders.agent, "demo");
  writeFileSync(XAUTHORITY, authority(), { mode: 0o600 });
  mkdirSync(TMUX_TMPDIR, { recursive: true });

  const options = ["-screen", "0", `${SCREEN}x24`, "-dpi", "96", "-nolisten", "tcp", "-nocursor", "-noreset"];
  const display = sandbox.launch(["Xvfb", "-displayfd", "1", "-auth", XAUTHORITY, ...options], usual);
  const env = { DISPLAY: `:${(await printed(display, /\d+\n/)).trim()}`, XAUTHORITY, TMUX_TMPDIR, TMUX: "" };
  const place = { cwd: usual.cwd, env: { ...usual.env, ...env, LC_ALL: "C.UTF-8" } };
  async function close(): Promise<void> {
    await run(sandbox, ["tmux", "kill-server"], { ...place, timeoutMs: 2000 });
    display.kill("SIGTERM");
  }

  try {
    const shell = ["env", "PS1=$ ", "HISTFILE=", "bash", "--norc"];
    const session = ["new-session", "-d", "-s", "demo", "-x", "105", "-y", "30", ...shell, ";", "set", "status", "off"];
    await output(sandbox, ["tmux", "-f", "/dev/null", ...session], { ...place, timeoutMs: START_MS });
    const xterm = ["xterm", ...LOOK, "-bw", "0", "-b", "8", "-e", "tmux", "attach", "-t", "demo"];
    const window = sandbox.launch(["sh", "-c", `(${AWAIT_WINDOW}) & exec "$@"`, "sh", ...xterm], place);
    await printed(window, /attached/);
  } catch (error) {
    await close();
    throw error;
  }
  return { env, place, close };
}
