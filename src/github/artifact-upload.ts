import { randomBytes } from "node:crypto";
import { json } from "node:stream/consumers";
import artifacts from "@actions/artifact";
import { messageOf } from "../lib/errors.js";
import { oneLine } from "../lib/format.js";

/** The process that `uploadArtifact` starts. Its last line is the artifact's id, or on stderr the failure. */
export async function uploadFromStdin(): Promise<number> {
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
