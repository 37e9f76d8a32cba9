import { join } from "node:path";
import type { Session } from "../../agent/session.js";
import { serially } from "../../lib/async.js";
import { messageOf } from "../../lib/errors.js";
import { MOST_EMBEDDED_BYTES } from "../../lib/image-format.js";
import { log } from "../../lib/log.js";
import { programOutput, type RunningProgram } from "../../sandbox/process.js";
import type { CommandResult } from "../../sandbox/shell.js";
import { printed, SCREEN, type Terminal } from "./terminal.js";

export const MOST_SECONDS = 60;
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
export class Recorder {
  private filming?: RunningProgram;
  private readonly inTurn = serially();
  private readonly take: string;

  constructor(
    private readonly session: Session,
    private readonly terminal: Terminal,
  ) {
    this.take = join(session.run.folders.agent, "take.nut");
  }

  start(): Promise<CommandResult> {
    return this.inTurn(async () => {
      await this.endTake();
      const spawnOptions = await this.terminal.open();
      const source = ["-f", "x11grab", "-draw_mouse", "0", "-video_size", SCREEN, "-framerate", "10"];
      // Without these, ffmpeg studies the display for seconds before it writes a frame.
      const promptly = ["-probesize", "32", "-fpsprobesize", "0", "-progress", "pipe:1", "-stats_period", "0.1"];
      const input = ["-i", spawnOptions.env.DISPLAY ?? "", "-t", String(MOST_SECONDS)];
      // Each frame is written at once, so a take that is killed can still be converted.
      const frames = ["-c:v", "png", "-compression_level", "1", "-flush_packets", "1", this.take];
      const argv = [...FFMPEG, ...source, ...promptly, ...input, ...frames];
      const filming = this.session.workspace.sandbox.launch(argv, spawnOptions);
      await printed(filming, /frame=[1-9]/);
      this.filming = filming;
      return { code: 0, output: "Recording.\n" };
    });
  }

  stop(): Promise<CommandResult> {
    return this.inTurn(async () => {
      if (!(await this.endTake())) return { code: 1, output: "Nothing is being recorded. Run record-start first.\n" };
      const { sandbox, spawnOptions } = this.session.workspace;
      const { folders } = this.session.run;
      const gif = join(folders.artifacts, "demo.gif");
      for (const quality of QUALITIES) {
        const argv = ["sh", "-c", CONVERT, "sh", this.take, gif, quality, ...FFMPEG];
        const size = Number(await programOutput(sandbox, argv, { ...spawnOptions, timeoutMs: CONVERT_MS }));
        if (size <= MOST_EMBEDDED_BYTES) return { code: 0, output: `Saved ${gif}.\n` };
      }
      return { code: 1, output: "The GIF is too large to show. Make a shorter take.\n" };
    });
  }

  /** Keeps a take that the agent forgot to stop, unless the run is being cut short. */
  async close(): Promise<void> {
    if (this.session.run.signal.aborted) this.filming?.kill("SIGKILL");
    else await this.stop().catch((error) => log.warning(`The demo could not be saved. ${messageOf(error)}`));
  }

  /** Says whether there was one. It may have reached its cap already. */
  private async endTake(): Promise<boolean> {
    const { filming } = this;
    if (!filming) return false;
    this.filming = undefined;
    const timer = setTimeout(() => filming.kill("SIGKILL"), STOP_MS);
    filming.stdin.end("q");
    await filming.exit;
    clearTimeout(timer);
    return true;
  }
}
