import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Session } from "../agent/session.js";
import { serveCommands } from "../broker/commands.js";
import { BothEnds } from "../lib/format.js";
import { log } from "../lib/log.js";
import { code } from "../lib/markdown.js";
import type { Ending } from "../run/context.js";
import type { Folders } from "../sandbox/folders.js";
import type { SpawnOptions } from "../sandbox/process.js";
import { type CliListener, lineSplitter, readCliLine } from "./cli-output.js";
import type { DoorSetting } from "./door.js";
import { type ChatService, chatRoutes, gatewayName, imageRoute } from "./gateway.js";
import { cliWorkingFolder, prepareCliFolders } from "./home.js";
import { cliVariables } from "./settings.js";
import { telemetryRoutes } from "./telemetry-relay.js";

export interface CliExit {
  code: number;
  /** What it said of its failure. */
  complaint: string;
}

/** The CLI never sees the real task. This file gives it something to read in a turn that has no call for it. */
export const taskFile = (folders: Folders) => join(folders.shared, "task.md");

/** Serves what the CLI asks of the broker, and returns where it runs. `turn` answers its requests for a model turn. */
export function equipCli(session: Session, { options, bash }: DoorSetting, turn: ChatService["turn"]): SpawnOptions {
  const { run, broker, models, workspace } = session;
  const { folders, journal } = run;
  const allowed = options.visionModel ? [journal.run.model, options.visionModel] : [journal.run.model];
  Object.assign(broker.routes, chatRoutes({ models, allowed, turn }));
  if (options.imageModel) broker.routes["/v1/images/"] = imageRoute(models, options.imageModel);
  if (options.telemetry) Object.assign(broker.routes, telemetryRoutes(options.telemetry.folder, journal.run.model));
  const bin = join(folders.shared, "cli-bin");
  serveCommands(bin, { bash }, broker);
  prepareCliFolders(run);
  writeFileSync(taskFile(folders), "The action holds the task.\n");
  const { env } = workspace.spawnOptions;
  return {
    cwd: cliWorkingFolder(run),
    env: { ...env, ...cliVariables(run, broker, options), PATH: `${bin}:${env.PATH}` },
  };
}

/** The CLI exits with 0 after a signal too, so any exit that was not asked for is a failure. */
export function endingOfExit({ code: exitCode, complaint }: CliExit): Ending {
  const how =
    exitCode > 128
      ? `was killed by signal ${exitCode - 128}`
      : `ended before the model had finished, with exit code ${exitCode}`;
  const remedy =
    exitCode === 137
      ? "The runner may be short of memory. Ask again, or use a larger runner."
      : "Ask again. If it happens again, set `debug: true` and read the job log.";
  const cause = `The agent ${how}${complaint ? `: ${code(complaint, 600)}` : "."}`;
  return { kind: "failed", problem: { cause, remedy }, exitCode: exitCode || 1 };
}

/** Runs `infer headless` to its end. */
export async function runCli(
  session: Session,
  spawnOptions: SpawnOptions,
  listener: Omit<CliListener, "onError">,
): Promise<CliExit> {
  const { journal, signal } = session.run;
  const argv = [session.cliPath, "headless", "-m", gatewayName(journal.run.model), "--no-save", "--", "Work."];
  const running = session.workspace.sandbox.launch(argv, spawnOptions);
  const kill = () => running.kill("SIGKILL");
  signal.addEventListener("abort", kill);
  running.stdin.end();
  const stderr = new BothEnds(8000);
  running.stderr.setEncoding("utf8").on("data", (text) => stderr.add(text));
  let reported = "";
  const onError = (text: string) => {
    reported = text;
  };
  running.stdout.on(
    "data",
    lineSplitter((line) => readCliLine(line, { ...listener, onError })),
  );
  const code = await running.exit;
  signal.removeEventListener("abort", kill);
  const printed = stripVTControlCharacters(stderr.toString())
    .replace(/[ \t]+$/gm, "")
    .trim();
  // A 402 is our own way of stopping it, and the result gives the real cause.
  if (printed && !reported.includes("402")) log.info(printed);
  return { code, complaint: reported || printed };
}
