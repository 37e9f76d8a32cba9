import { randomBytes } from "node:crypto";
import { json } from "node:stream/consumers";
import type { Job } from "../config/job.js";
import { messageOf } from "../lib/errors.js";
import { oneLine } from "../lib/format.js";
import { NO_SETTINGS, onHost } from "../sandbox/host.js";
import { runProgram } from "../sandbox/process.js";

const LIMIT_MS = 120_000;

/**
 * Returns the artifact's page. The library prints the service's replies, signed URL included, and takes no time limit,
 * so it runs in a process of its own.
 */
export async function uploadArtifact(job: Job, name: string, files: string[], root: string): Promise<string> {
  if (!job.env.ACTIONS_RESULTS_URL) throw new Error("This runner has no artifact service.");
  // The library would refuse any server that is not github.com, even one that has the service.
  const uploader = onHost((variable) => !/^(INPUT_|GITHUB_SERVER_URL$)/.test(variable));
  const argv = [process.execPath, process.argv[1] ?? "", "upload-artifact"];
  const input = JSON.stringify({ name, files, root });
  const { code, stdout, stderr } = await runProgram(uploader, argv, { ...NO_SETTINGS, input, timeoutMs: LIMIT_MS });
  const lastLine = (text: string) => text.trim().split("\n").at(-1);
  if (code !== 0) throw new Error(lastLine(stderr));
  return `${job.runUrl}/artifacts/${lastLine(stdout)}`;
}

/** The process that `uploadArtifact` starts. Its last line is the artifact's id, or on stderr the failure. */
export async function uploadFromStdin(): Promise<number> {
  const { default: artifacts } = await import("@actions/artifact");
  const { name, files, root } = (await json(process.stdin)) as { name: string; files: string[]; root: string };
  try {
    const { id } = await artifacts.uploadArtifact(name, files, root).catch((error) => {
      // The jobs of a matrix share one run, and so its names.
      if (!messageOf(error).includes("(409)")) throw error;
      return artifacts.uploadArtifact(`${name}-${randomBytes(3).toString("hex")}`, files, root);
    });
    process.stdout.write(`\n${id}\n`);
    return 0;
  } catch (error) {
    process.stderr.write(`\n${oneLine(messageOf(error), 1000)}\n`);
    return 1;
  }
}
