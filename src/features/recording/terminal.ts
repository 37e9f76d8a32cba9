import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Session } from "../../agent/session.js";
import { BothEnds } from "../../lib/format.js";
import { type RunningProgram, runProgram, type SpawnOptions } from "../../sandbox/process.js";

export const SCREEN = "1280x720";
/** As many cells of the font below as fit the screen. */
const [COLUMNS, ROWS] = [104, 29];
const START_MS = 30_000;

// As root without capabilities, xterm cannot start a program. So it only draws (-S), and `script` runs tmux for it.
const WINDOW = `set -e
tmux -S "$TMUX" -f /dev/null new-session -d -s demo -x ${COLUMNS} -y ${ROWS} env 'PS1=$ ' HISTFILE= bash --norc ';' set status off
exec 3< <(SOCKET=$TMUX TERM=xterm-256color script -qfc 'stty cols ${COLUMNS} rows ${ROWS}; TMUX= tmux -S "$SOCKET" attach -t demo' /dev/null)
echo opened
exec xterm -S/3 -geometry ${COLUMNS}x${ROWS}+0+0 -fa 'DejaVu Sans Mono' -fs 15 -bg black -fg gray90 -bw 0 -b 12`;

/** Resolves with what the program prints that matches, and rejects with its complaint if it ends or stays silent. */
export function printed(running: RunningProgram, pattern: RegExp): Promise<string> {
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
    running.exit.then((code) => {
      clearTimeout(timer);
      reject(new Error(complaint.toString().trim() || `It ended with exit code ${code}.`));
    });
  });
}

/** An Xauthority entry for any display. The runner's other users can reach the display's socket, but lack this. */
function authority(): Buffer {
  const counted = (bytes: Buffer) => Buffer.concat([Buffer.from([0, bytes.length]), bytes]);
  const fields = [Buffer.alloc(0), Buffer.alloc(0), Buffer.from("MIT-MAGIC-COOKIE-1"), randomBytes(16)];
  return Buffer.concat([Buffer.from([0xff, 0xff]), ...fields.map(counted)]);
}

/** A display and a tmux server of this run's own, so that two jobs on one runner never meet. */
export class Terminal {
  private programs: RunningProgram[] = [];
  /** Where a program sees the display, for as long as the window is there. */
  private shown?: SpawnOptions;

  constructor(private readonly session: Session) {}

  private async tmux(command: string): Promise<boolean> {
    const { sandbox, spawnOptions } = this.session.workspace;
    const options = { ...spawnOptions, timeoutMs: 5000 };
    return (await runProgram(sandbox, ["tmux", command], options)).code === 0;
  }

  /** Opens it, unless it is open. The checks end every process in the sandbox, so it may be needed again. */
  async open(): Promise<SpawnOptions> {
    if (this.shown && (await this.tmux("has-session"))) return this.shown;
    await this.close();
    const { sandbox, spawnOptions: usual } = this.session.workspace;
    const { folders } = this.session.run;
    const XAUTHORITY = join(folders.shared, "xauthority");
    writeFileSync(XAUTHORITY, authority(), { mode: 0o600 });
    const options = ["-screen", "0", `${SCREEN}x24`, "-dpi", "96", "-nolisten", "tcp", "-noreset"];
    const display = sandbox.launch(["Xvfb", "-displayfd", "1", "-auth", XAUTHORITY, ...options], usual);
    this.programs = [display];
    const DISPLAY = `:${(await printed(display, /\d+\n/)).trim()}`;
    const place = { cwd: usual.cwd, env: { ...usual.env, DISPLAY, XAUTHORITY, LC_ALL: "C.UTF-8" } };
    const window = sandbox.launch(["bash", "--norc", "-c", WINDOW], place);
    this.programs.push(window);
    await printed(window, /opened/);
    this.shown = place;
    void window.exit.then(() => {
      if (this.shown === place) this.shown = undefined;
    });
    return place;
  }

  async close(): Promise<void> {
    const programs = this.programs.splice(0);
    if (programs.length > 0) await this.tmux("kill-server");
    for (const program of programs) program.kill("SIGTERM");
  }
}
