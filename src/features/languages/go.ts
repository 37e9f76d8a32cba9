import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import type { PlannedRun } from "../../run/context.js";
import type { Feature } from "../features.js";
import { cachedOr, downloadSite, noRelease, siteUrl, unpackTool, versionFile } from "./toolchain.js";
import { asSemver, goVersion } from "./version-files.js";

/** A row of the download page's JSON, which lists the newest first. */
interface GoRelease {
  version: string;
  stable: boolean;
  files: { filename: string; os: string; arch: string; kind: string; sha256: string }[];
}

export async function installGo(run: PlannedRun): Promise<Feature> {
  const wanted = goVersion(versionFile(run, "go.mod"));
  const url = siteUrl(run, "GO_DOWNLOAD_BASE_URL", "https://go.dev/dl");
  const site = downloadSite(run, "go");
  const index = () => site.list<GoRelease>(`${url}/?mode=json&include=all`);
  const listed = wanted === "stable" ? await index() : undefined;
  const range = listed ? listed.find(({ stable }) => stable)?.version.match(/\d+\.\d+/)?.[0] : wanted;
  if (!range) throw noRelease("go", wanted, "go.mod");

  const folder = await cachedOr("go", range, async () => {
    const release = (listed ?? (await index())).find(({ version }) => satisfies(asSemver(version), range));
    const goArch = process.arch === "x64" ? "amd64" : process.arch;
    const file = release?.files.find(
      ({ os, arch, kind }) => os === process.platform && arch === goArch && kind === "archive",
    );
    if (!release || !file) throw noRelease("go", wanted, "go.mod");
    const archive = await site.verified(`${url}/${file.filename}`, file.sha256);
    return unpackTool(run, "go", asSemver(release.version), archive);
  });
  const { GOPATH, GOROOT } = run.job.env;
  const installed = join(GOPATH?.split(delimiter)[0] || join(homedir(), "go"), "bin");
  return { path: [join(folder, "bin"), installed], env: GOROOT ? { GOROOT: folder } : {} };
}
