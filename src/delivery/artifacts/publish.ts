import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Run } from "../../edges/feature.js";
import { transcriptFile } from "../../edges/folders.js";
import { log } from "../../edges/log.js";
import { oneLine, plural } from "../../text/format.js";
import { code } from "../../text/markdown.js";
import { messageOf } from "../../values/error.js";
import { MOST_EMBEDDED_BYTES } from "../../values/image.js";
import { hostImages, IMAGE_BRANCH } from "./branch.js";
import { copyInto } from "./copy.js";
import type { Found } from "./find.js";

const MOST_IMAGES = 10;
const NAMED_IN_A_NOTE = 5;

/** WebFetch saves other people's files beside the images that the CLI generates. */
function withoutDownloads({ folders }: Run, found: Found[]): Found[] {
  const file = transcriptFile(folders);
  const transcript = existsSync(file) ? readFileSync(file, "utf8") : "";
  const downloads = transcript.split("\n").filter((line) => /"tool_name": ?"WebFetch"/.test(line));
  return found.filter(({ path }) => !downloads.some((line) => line.includes(`saved_path\\":\\"${path}\\"`)));
}

function mayPush({ config, journal }: Run): boolean {
  const { plan } = journal.state;
  return config["enable-git-operations"] && !plan?.fork && plan?.defaultBranch !== IMAGE_BRANCH;
}

/** Best effort: what fails becomes a note in the comment, and the rest goes on. */
export async function publish(run: Run, found: Found[]): Promise<void> {
  const root = join(run.folders.private, "artifacts");
  const { copies, leftOut } = copyInto(root, withoutDownloads(run, found));
  const notes: string[] = [];
  if (leftOut.length > 0) {
    const named = leftOut.slice(0, NAMED_IN_A_NOTE).map(({ name, why }) => `${code(name)} (${why})`);
    const more = leftOut.length > named.length ? ", …" : ".";
    notes.push(`Left out ${plural(leftOut.length, "artifact")}: ${named.join(", ")}${more}`);
  }
  const failed = (note: (cause: string) => string) => (error: unknown) => {
    log.warning(`Artifacts: ${oneLine(messageOf(error), 1000)}`);
    notes.push(note(code(messageOf(error))));
    return undefined;
  };

  const paths = copies.map(({ path }) => path);
  const shown = copies.filter(({ isImage, size }) => isImage && size <= MOST_EMBEDDED_BYTES).slice(0, MOST_IMAGES);
  const [url, images = []] = await Promise.all([
    paths.length > 0
      ? run
          .uploadArtifact(`infer-artifacts-${run.job.runId}`, paths, root)
          .catch(failed((cause) => `The artifacts could not be uploaded: ${cause}`))
      : undefined,
    shown.length > 0 && mayPush(run)
      ? hostImages(run, shown).catch(
          failed(
            () =>
              `The images are not shown, as the push to \`${IMAGE_BRANCH}\` failed. It needs \`contents: write\`, and no rule against that branch.`,
          ),
        )
      : undefined,
  ]);
  run.journal.save({
    artifacts: { url, files: copies.map(({ name }) => name), images },
    notes: [...run.journal.state.notes, ...notes],
  });
}
