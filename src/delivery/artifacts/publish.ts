import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { Run } from "../../edges/feature.js";
import { transcriptFile } from "../../edges/folders.js";
import { within } from "../../edges/sandbox/paths.js";
import { goOnWithout } from "../../edges/setback.js";
import { plural } from "../../text/format.js";
import { code } from "../../text/markdown.js";
import { MOST_EMBEDDED_BYTES } from "../../values/image.js";
import { type Artifacts, addNote } from "../../values/journal.js";
import { hostImages, IMAGE_BRANCH } from "./branch.js";
import { type Copy, copyInto, type LeftOut } from "./copy.js";
import type { Found } from "./find.js";

const MOST_IMAGES = 10;
const NAMED_IN_A_NOTE = 5;

/** WebFetch saves other people's files beside the images that the CLI generates. */
async function withoutDownloads({ folders }: Run, found: Found[]): Promise<Found[]> {
  const file = transcriptFile(folders);
  if (!existsSync(file) || found.every(({ path }) => within(folders.artifacts, path))) return found;
  let own = found;
  for await (const line of (await open(file)).readLines()) {
    if (/"tool_name": ?"WebFetch"/.test(line))
      own = own.filter(({ path }) => !line.includes(`saved_path\\":\\"${path}\\"`));
  }
  return own;
}

function mayPush({ config, journal }: Run): boolean {
  const { plan } = journal.state;
  return config["enable-git-operations"] && !plan?.fork && plan?.defaultBranch !== IMAGE_BRANCH;
}

function noteLeftOut({ journal }: Run, leftOut: LeftOut[]): void {
  const named = leftOut.slice(0, NAMED_IN_A_NOTE).map(({ name, why }) => `${code(name)} (${why})`);
  const more = leftOut.length > named.length ? ", …" : ".";
  addNote(journal, `Left out ${plural(leftOut.length, "artifact")}: ${named.join(", ")}${more}`);
}

async function upload(run: Run, root: string, copies: Copy[]): Promise<string | undefined> {
  if (copies.length === 0) return undefined;
  const paths = copies.map(({ path }) => path);
  return run
    .uploadArtifact(`infer-artifacts-${run.job.runId}`, paths, root)
    .catch((error) => void goOnWithout(run.journal, "The artifacts could not be uploaded", error));
}

async function embed(run: Run, copies: Copy[]): Promise<Artifacts["images"]> {
  const shown = copies.filter(({ isImage, size }) => isImage && size <= MOST_EMBEDDED_BYTES).slice(0, MOST_IMAGES);
  if (shown.length === 0 || !mayPush(run)) return [];
  return hostImages(run, shown).catch((error) => {
    const what = `The images are not shown, as the push to \`${IMAGE_BRANCH}\` failed`;
    goOnWithout(run.journal, `${what}. It needs \`contents: write\`, and no rule against that branch`, error);
    return [];
  });
}

/** Best effort: what fails becomes a note in the comment, and the rest goes on. */
export async function publish(run: Run, found: Found[]): Promise<void> {
  const root = join(run.folders.private, "artifacts");
  const { copies, leftOut } = copyInto(root, await withoutDownloads(run, found));
  if (leftOut.length > 0) noteLeftOut(run, leftOut);
  const [url, images] = await Promise.all([upload(run, root, copies), embed(run, copies)]);
  run.journal.save({ artifacts: { url, files: copies.map(({ name }) => name), images } });
}
