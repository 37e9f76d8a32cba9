import { existsSync } from "node:fs";
import { chmod, copyFile, rename } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import { CLI_PIN } from "../config/inputs.js";
import type { Job } from "../config/job.js";
import { downloader, isStored, storeTool, toolFolder } from "../lib/download.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import type { RunContext } from "../run/context.js";
import { isProgram } from "../sandbox/host.js";
import { expandHome } from "../sandbox/paths.js";

interface InstalledCli {
  /** What the sandbox must show. It exists already. */
  readable: string[];
  /** Downloads the CLI if it is not there yet, and returns its path. */
  install(): Promise<string>;
}

type Surroundings = Pick<RunContext, "job" | "config" | "folders">;

export function releaseFileName(platform: string, arch: string): string {
  const goArch = { x64: "amd64", arm64: "arm64" }[arch];
  if (goArch && (platform === "linux" || platform === "darwin")) return `infer-${platform}-${goArch}`;
  throw new ActionError(
    `The action runs on Linux and macOS, on x64 and arm64, and this runner is ${platform} on ${arch}.`,
    "Change the job's `runs-on`, for example to `ubuntu-24.04`.",
  );
}

/** A path from the workspace or the home directory, or a name on PATH. */
function givenCli({ env, workspace }: Job, given: string): InstalledCli {
  const path = expandHome(given, env.HOME);
  const searched = path.includes("/") ? [] : (env.PATH ?? "").split(delimiter);
  const program = [...searched, "."].map((folder) => resolve(workspace, folder, path)).find(isProgram);
  return {
    readable: program ? [program] : [],
    async install() {
      if (program) return program;
      const fault = existsSync(resolve(workspace, path)) ? "is not an executable file" : "does not exist";
      throw new ActionError(
        `\`infer-path\` names ${given}, which ${fault}.`,
        "Give the path of an executable `infer` binary, or remove `infer-path` to have it downloaded.",
      );
    },
  };
}

/** The sandbox may be open by now, and the shared folder is the one place where it sees new files. */
async function download({ config, folders }: Surroundings, cacheFolder: string): Promise<string> {
  const name = releaseFileName(process.platform, process.arch);
  const release = `${config["releases-url"]}/${config.version}`;

  const site = downloader(
    folders.private,
    "Check `version` and `releases-url` and run it again, or name a binary on the runner with `infer-path`.",
  );
  const file = await site.verified(`${release}/${name}`, await site.digest(`${release}/checksums.txt`, name));
  const program = join(folders.shared, "infer");
  await chmod(file, 0o755);
  await rename(file, program);
  await storeTool(cacheFolder, (staging) => copyFile(program, join(staging, "infer"))).catch((error) =>
    log.info(`The CLI was not kept in the tool cache: ${messageOf(error)}`),
  );
  return program;
}

/** Never throws and downloads nothing: a run that is refused, and the post step, need no CLI. */
export function locateCli(run: Surroundings): InstalledCli {
  const { job, config } = run;
  if (config["infer-path"] && process.platform !== "win32") return givenCli(job, config["infer-path"]);

  const folder = toolFolder(job.toolCache, "infer", config.version);
  const cached = join(folder, "infer");
  const hit = isStored(folder) && isProgram(cached);
  async function install() {
    if (config.version !== CLI_PIN) {
      log.warning(`The action is tested with infer ${CLI_PIN} only, and \`version\` asks for ${config.version}.`);
    }
    return hit ? cached : download(run, folder);
  }
  return { readable: hit ? [cached] : [], install };
}
