import { mkdtemp, rm } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { findFromManifest, type IToolRelease } from "@actions/tool-cache";
import { toolFolder } from "../../lib/tool-cache.js";
import type { PlannedRun } from "../../run/context.js";
import { programOutput } from "../../sandbox/process.js";
import type { Feature } from "../features.js";
import { installerHost, installerOptions } from "../installer.js";
import { cachedOr, downloadSite, noRelease, siteUrl, versionFile } from "./toolchain.js";
import { pythonVersion } from "./version-files.js";

/** python.org has no Linux binaries. These are GitHub's builds, which its runners and run-python use. */
const MANIFEST = "https://raw.githubusercontent.com/actions/python-versions/main/versions-manifest.json";

async function install(run: PlannedRun, range: string): Promise<string> {
  const site = downloadSite(run, "python");
  const manifest = await site.list<IToolRelease>(siteUrl(run, "PYTHON_VERSIONS_MANIFEST_URL", MANIFEST));
  const release = await findFromManifest(range, false, manifest);
  const file = release?.files[0];
  if (!release || !file) throw noRelease("python", range, ".python-version");
  const digest = await site.digest(new URL("hashes.sha256", file.download_url).href, file.filename);
  const archive = await site.verified(file.download_url, digest);

  // Each build carries a script that puts it in the tool cache and sets pip up.
  const folder = toolFolder(run.job, "Python", release.version);
  const cwd = await mkdtemp(join(run.folders.private, "python-"));
  const env = { AGENT_TOOLSDIRECTORY: join(folder, "../../.."), LD_LIBRARY_PATH: join(cwd, "lib") };
  const place = { ...installerOptions(run, env), cwd };
  await programOutput(installerHost(run.job), ["tar", "-xzf", archive, "--no-same-owner"], place);
  await programOutput(installerHost(run.job), ["bash", "./run.sh"], place);
  await Promise.all([archive, cwd].map((path) => rm(path, { recursive: true })));
  return folder;
}

export async function installPython(run: PlannedRun): Promise<Feature> {
  const range = pythonVersion(versionFile(run, ".python-version"));
  if (range === "system") return {};
  const folder = await cachedOr("Python", range, () => install(run, range));
  // The builds look for their library only where a hosted runner keeps its tool cache.
  const libraries = [join(folder, "lib"), run.job.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter);
  return { path: [join(folder, "bin")], env: process.platform === "linux" ? { LD_LIBRARY_PATH: libraries } : {} };
}
