import { join } from "node:path";
import satisfies from "semver/functions/satisfies.js";
import type { PlannedRun } from "../../run/context.js";
import type { Feature } from "../features.js";
import { cachedOr, downloadSite, noRelease, siteUrl, unpackTool, versionFile } from "./toolchain.js";
import { nodeVersion } from "./version-files.js";

/** A row of index.json, which lists the newest first. */
interface NodeRelease {
  version: string;
  lts: string | false;
  files: string[];
}

/** The major version that an alias stands for. */
function majorOf(alias: string, releases: NodeRelease[]): string | undefined {
  const lines = [...new Set(releases.flatMap(({ lts }) => (lts ? lts.toLowerCase() : [])))];
  const name = alias.slice("lts/".length);
  const line = name === "*" ? lines[0] : (lines[-Number(name)] ?? name);
  const newest = releases.find(({ lts }) => alias === "latest" || (lts && lts.toLowerCase() === line));
  return newest?.version.match(/\d+/)?.[0];
}

export async function installNode(run: PlannedRun): Promise<Feature> {
  const wanted = nodeVersion(versionFile(run, ".nvmrc"));
  if (wanted === "system") return {};
  const url = siteUrl(run, "NODEJS_ORG_MIRROR", "https://nodejs.org/dist");
  const site = downloadSite(run, "node");
  const index = () => site.list<NodeRelease>(`${url}/index.json`);
  const listed = /^(latest|lts\/)/.test(wanted) ? await index() : undefined;
  const range = listed ? majorOf(wanted, listed) : wanted;
  if (!range) throw noRelease("node", wanted, ".nvmrc");

  const folder = await cachedOr("node", range, async () => {
    const build = process.platform === "darwin" ? `osx-${process.arch}-tar` : `${process.platform}-${process.arch}`;
    const releases = listed ?? (await index());
    const version = releases.find((row) => row.files.includes(build) && satisfies(row.version, range))?.version;
    if (!version) throw noRelease("node", wanted, ".nvmrc");
    const name = `node-${version}-${process.platform}-${process.arch}.tar.gz`;
    const digest = await site.digest(`${url}/${version}/SHASUMS256.txt`, name);
    return unpackTool(run, "node", version, await site.verified(`${url}/${version}/${name}`, digest));
  });
  return { path: [join(folder, "bin")] };
}
