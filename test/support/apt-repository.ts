import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { has } from "./capabilities.js";
import { downloadSite, programSaying, scratchFolder, sha256, writeTree } from "./download-site.js";
import { serveOnLoopback } from "./loopback.js";

const SUDO = process.getuid?.() === 0 ? ["env"] : ["sudo", "-n"];
const asRoot = (...argv: string[]) => spawnSync(SUDO[0], [...SUDO.slice(1), ...argv]).status === 0;

export const canUseApt = has("apt-get") && asRoot("true");

/** A real apt and dpkg, with a root folder of their own and one source, on loopback. */
export async function aptRepository() {
  const site = await downloadSite();
  const root = mkdtempSync(join(tmpdir(), "apt-"));
  chmodSync(root, 0o755);
  onTestFinished(() => void asRoot("rm", "-rf", root));
  const entries = new Map<string, string>();

  /** A new machine, with nothing installed. */
  function wipe() {
    asRoot("rm", "-rf", join(root, "var"), join(root, "usr"));
    const folders = "etc/apt/apt.conf.d etc/apt/preferences.d var/lib/apt/lists var/cache/apt var/log/apt usr/bin";
    for (const folder of folders.split(" ")) mkdirSync(join(root, folder), { recursive: true });
    writeTree(root, {
      "var/lib/dpkg/status": "",
      "etc/apt/sources.list": `deb [trusted=yes] ${site.url}/ ./\n`,
      "apt.conf": `Dir "${root}/";\nDPkg::Options { "--root=${root}"; "--log=${root}/var/log/dpkg.log"; };\n`,
    });
  }
  wipe();

  return {
    wipe,
    site,
    env: {
      APT_CONFIG: join(root, "apt.conf"),
      DPKG_ADMINDIR: join(root, "var/lib/dpkg"),
      PATH: `${join(root, "usr/bin")}:${process.env.PATH}`,
    },
    bin: join(root, "usr/bin"),
    downloads: () => site.paths().flatMap((path) => /[^/]+\.deb$/.exec(path) ?? []),

    /** The package holds one program of its name, which prints the name and version. */
    publish(name: string, version: string, more = "") {
      const control = `Package: ${name}\nVersion: ${version}\nArchitecture: all\nMaintainer: none\n${more}Description: test\n`;
      const tree = writeTree(scratchFolder(), {
        "package/DEBIAN/control": control,
        [`package/usr/bin/${name}`]: programSaying(`${name} ${version} ran`),
      });
      execFileSync("dpkg-deb", ["--root-owner-group", "--build", "package", "out.deb"], { cwd: tree });
      const [file, bytes] = [`${name}_${version}_all.deb`, readFileSync(join(tree, "out.deb"))];
      entries.set(name, `${control}Filename: ${file}\nSize: ${bytes.length}\nSHA256: ${sha256(bytes)}\n`);
      Object.assign(site.pages, { [`/${file}`]: bytes, "/Packages": [...entries.values()].join("\n") });
    },
  };
}

/** The Actions cache service, in the version that `@actions/cache` speaks to any server but github.com. */
export async function cacheService() {
  const entries: { key: string; version: string; bytes?: Buffer }[] = [];
  const state = { refusing: false };
  const server = await serveOnLoopback(({ method, url, body }) => {
    if (state.refusing) return { status: 403 };
    const [, route, id] = /(\w+)(?:\/(\d+))?$/.exec(url.pathname);
    const entry = entries[Number(id) - 1];
    if (route === "archives") return { body: entry.bytes };
    if (route === "cache") {
      const [key, ...prefixes] = url.searchParams.get("keys").split(",");
      const usable = entries.filter(({ version }) => version === url.searchParams.get("version"));
      const found =
        usable.find((one) => one.key === key) ??
        usable.findLast((one) => prefixes.some((prefix) => one.key.startsWith(prefix)));
      const archiveLocation = `${url.origin}/archives/${entries.indexOf(found) + 1}`;
      return found ? { body: { cacheKey: found.key, archiveLocation } } : { status: 204 };
    }
    if (!entry) return { status: 201, body: { cacheId: entries.push(JSON.parse(body.toString())) } };
    if (method === "PATCH") entry.bytes = body;
    return { status: 204 };
  });
  onTestFinished(server.close);
  return Object.assign(state, { entries, env: { ACTIONS_CACHE_URL: `${server.url}/` } });
}
