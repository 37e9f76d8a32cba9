import type { Env } from "./config/job.js";

// The bundle has one entry file. It loads only the part that this start is for.
async function start([program, ...args]: string[]): Promise<number> {
  if (program === "upload-artifact") return (await import("./github/artifact.js")).uploadFromStdin();
  if (program === "tools") return (await import("./tools/worker.js")).serveTools();
  if (program) return (await import("./dry-run/stand-in.js")).runStandIn([program, ...args], process.env as Env);
  if (!process.env.STATE_started) return (await import("./main.js")).mainStep();
  return process.env.STATE_folder ? (await import("./post.js")).postStep(process.env.STATE_folder) : 0;
}

// Node's warnings about libraries are nothing that a workflow's owner can act on.
process.removeAllListeners("warning");
const exitCode = await start(process.argv.slice(2));
// An open socket must not hold the step up.
process.stdout.write("", () => process.exit(exitCode));
