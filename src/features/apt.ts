import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { serially } from "../lib/async.js";
import { sha256OfFile } from "../lib/download.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { RunContext } from "../run/context.js";
import { runProgram } from "../sandbox/process.js";
import { INSTALLER_SETTINGS, installerHost, installerOptions } from "./installer.js";

// Without these, apt reads an unknown name as a regular expression, and `name-` as an order to remove.
const INSTALL = ["install", "--yes", "--no-remove", "-o", "APT::Cmd::Pattern-Only=true"];
const PATIENCE = ["-o", "DPkg::Lock::Timeout=300", "-o", "Acquire::Retries=2"];

async function notInstalled(run: RunContext, names: string[]): Promise<string[]> {
  const fields = ["db:Status-Status", "Package", "Architecture", "Version"].map((field) => `\${${field}}`);
  const query = ["dpkg-query", "--show", `--showformat=${fields.join(" ")}\\n`];
  const { code, stdout } = await runProgram(installerHost(run.job), query, installerOptions(run));
  if (code !== 0) {
    throw new ActionError(
      `Installing ${names.join(", ")} needs apt, and this runner is not Debian or Ubuntu.`,
      "Install what the agent needs in a `run:` step before this one, and remove `apt`.",
    );
  }
  const installed = new Set(
    stdout.split("\n").flatMap((line) => {
      const [status, name, arch, version] = line.split(" ");
      return status === "installed" ? [name, `${name}:${arch}`].flatMap((id) => [id, `${id}=${version}`]) : [];
    }),
  );
  return names.filter((name) => !installed.has(name));
}

async function rootRunner(run: RunContext, names: string[]) {
  const place = installerOptions(run, { DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1" });
  const kept = Object.keys(run.job.env).filter((name) => INSTALLER_SETTINGS.test(name));
  const preserve = `--preserve-env=${["DEBIAN_FRONTEND", "NEEDRESTART_SUSPEND", ...kept].join(",")}`;
  const sudo = process.getuid?.() === 0 ? [] : ["sudo", "-n", preserve];
  const asRoot = (...argv: string[]) => runProgram(installerHost(run.job), [...sudo, ...argv], place);
  if ((await asRoot("true")).code === 0) return asRoot;
  throw new ActionError(
    `Installing ${names.join(", ")} needs root, and this runner has no \`sudo\` that works without a password.`,
    "Put the packages in the runner's image, or run the job as root.",
  );
}

async function install(run: RunContext, wanted: string[]): Promise<void> {
  const names = await notInstalled(run, wanted);
  if (names.length === 0) return log.info(`Already installed: ${wanted.join(", ")}`);
  const asRoot = await rootRunner(run, names);

  // One broken source need not be the one that has these packages.
  const update = await asRoot("apt-get", "update", ...PATIENCE);
  if (update.stderr) log.info(update.stderr.trim());

  // The cache finds an entry by its path too, so this one is the same in every run.
  const archives = join(run.job.temp, "infer-apt");
  async function aptInstall(...options: string[]): Promise<string> {
    const settings = [...PATIENCE, "-o", `Dir::Cache::archives=${archives}`];
    const { code, stdout, stderr } = await asRoot("apt-get", ...INSTALL, ...settings, ...options, ...names);
    if (code === 0) return stdout;
    log.info(stdout + stderr);
    throw new ActionError(
      `apt could not install ${names.join(", ")}: ${stderr.trim().split("\n").slice(-3).join(" ")}`,
      "Check the names and versions in `apt` against the runner's release. The job log has all that apt printed.",
    );
  }

  mkdirSync(join(archives, "partial"), { recursive: true });
  try {
    const downloads = await aptInstall("--print-uris", "-o", "Acquire::ForceHash=SHA256");

    const save = await restoreArchives(archives, wanted, downloads);
    log.info((await aptInstall("--quiet", "-o", "Dpkg::Use-Pty=0")).trim());
    await save();
  } finally {
    await asRoot("rm", "-rf", archives);
  }
}

const inTurn = serially();

/** Installs those of the packages that are missing. Calls take turns, as apt has one lock. */
export const installPackages = (run: RunContext, names: string[]): Promise<void> => inTurn(() => install(run, names));

const fingerprint = (items: string[]) =>
  createHash("sha256").update(items.toSorted().join()).digest("hex").slice(0, 16);

const goOn = (error: unknown) => log.info(`Going on without the cache: ${messageOf(error)}`);

/**
 * Fills apt's download folder from the Actions cache, and returns the step that saves it.
 * `downloads` is what `apt-get install --print-uris` printed.
 */
async function restoreArchives(folder: string, names: string[], downloads: string) {
  const { isFeatureAvailable, restoreCache, saveCache } = await import("@actions/cache");
  const listed = [...downloads.matchAll(/^'\S+' (\S+) \d+ SHA256:(\w+)$/gm)];
  const digests = new Map(listed.map(([, file, digest = ""]) => [file, digest]));
  if (!isFeatureAvailable() || digests.size === 0) return async () => {};

  // An entry never changes, so a new version of any package makes a new key, and the old entry serves for the rest.
  const family = `infer-apt-${process.platform}-${process.arch}-${fingerprint(names)}-`;
  const key = family + fingerprint([...digests.values()]);
  const paths = [join(folder, "*.deb")];
  const restored = await restoreCache(paths, key, [family]).catch(goOn);

  // apt installs, as root, any file of the right size that it finds there.
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".deb"))) {
    const path = join(folder, file);
    if ((await sha256OfFile(path)) !== digests.get(file)) rmSync(path);
  }
  return async () => {
    if (restored !== key) await saveCache(paths, key).catch(goOn);
  };
}
