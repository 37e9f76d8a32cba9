import { unescape as unescapePercents } from "node:querystring";
import type { Job } from "../../edges/job.js";
import { log } from "../../edges/log.js";
import type { World } from "../../edges/world.js";

export interface Remote {
  /** Without any credential. */
  url: string;
  /** For HTTP. Without it, git uses the runner's own credentials. */
  token?: string;
  /** For ssh, likewise. */
  key?: string;
  usesGitHubToken?: boolean;
}

const SCP_LIKE = /^(?:\w[\w.-]*@)?(\w[\w.-]*):(?!\/\/|:)(\S+)$/;

/** Every accepted form, as a URL. */
function locate(given: string, job: Job): URL {
  const text = /^\w[\w-]*\/[\w.-]+$/.test(given) ? `${job.serverUrl}/${given}` : given.replace(SCP_LIKE, "ssh://$1/$2");
  const url = URL.canParse(text) && !/\s/.test(text) ? new URL(text) : undefined;
  if (url && (/^(https|ssh):$/.test(url.protocol) || url.origin === new URL(job.serverUrl).origin)) return url;
  throw new Error("memory-repo must be an https or ssh URL, such as git@github.com:owner/name.git, or owner/name.");
}

export function isThisRepository(given: string, job: Job): boolean {
  const { hostname, pathname } = locate(given, job);
  const name = pathname.replace(/^\/+|(\.git)?\/*$/g, "").toLowerCase();
  const sameServer = hostname.toLowerCase().replace(/^(ssh|www)\./, "") === new URL(job.serverUrl).hostname;
  return sameServer && name === `${job.owner}/${job.repo}`.toLowerCase();
}

/** ssh refuses a key that has lost its last line break, or has gained indentation or carriage returns. */
const keyFileText = (key: string) =>
  `${key
    .split(/\\n|\n/)
    .map((line) => line.trim())
    .join("\n")
    .trim()}\n`;

/** Which credential goes to `memory-repo`. `github-token` goes to the runner's own server and nowhere else. */
export function remoteOf({ config, job }: Pick<World, "config" | "job">): Remote {
  const { "memory-repo": given, "memory-deploy-key": key, "memory-token": token } = config;
  const url = locate(given, job);
  if (url.protocol === "ssh:") {
    if (token && !key) throw new Error("memory-token needs an https memory-repo. An ssh URL needs memory-deploy-key.");
    if (key && !key.includes("PRIVATE KEY-----")) throw new Error("memory-deploy-key must hold a whole private key.");
    return { url: given, key: key ? keyFileText(key) : undefined };
  }
  if (key && !token) throw new Error("memory-deploy-key needs an ssh memory-repo. An https URL needs memory-token.");
  const inUrl = unescapePercents(url.password);
  log.mask(inUrl);
  const usesGitHubToken = !token && !inUrl && url.origin === new URL(job.serverUrl).origin;
  return {
    url: url.origin + url.pathname.replace(/\/+$/, ""),
    token: usesGitHubToken ? config["github-token"] : token || inUrl,
    usesGitHubToken,
  };
}
