import type { Config } from "../config/config.js";

export interface NeededPermission {
  /** As a workflow's `permissions` block spells it. */
  name: "contents" | "issues" | "pull-requests" | "actions" | "checks" | "statuses";
  level: "read" | "write";
  /** What it is for. */
  why: string;
  /** A run gets by without it. */
  optional?: boolean;
}

function contents(config: Config): NeededPermission {
  const write = { name: "contents", level: "write" } as const;
  if (config["enable-git-operations"]) return { ...write, why: "push the work" };
  if (config["bash-allow-append"].some((entry) => /^\^?gh release/.test(entry)))
    return { ...write, why: "make releases" };
  if (config["memory-repo"] && !config["memory-token"] && !config["memory-deploy-key"]) {
    return { ...write, why: "save the memory" };
  }
  if (config["review-inline"]) return { ...write, why: "resolve review threads", optional: true };
  return { name: "contents", level: "read", why: "fetch commits" };
}

/** What this workflow's features ask of the token. An App's token gets no more, and `/doctor` tries each. */
export function neededPermissions(config: Config): NeededPermission[] {
  const reruns = config["bash-allow-append"].some((entry) => /^\^?gh (run|workflow) /.test(entry));
  const forChecks = {
    level: "read",
    why: "read a pull request's checks, as `gh pr view` does",
    optional: true,
  } as const;
  return [
    contents(config),
    { name: "issues", level: "write", why: "comment on issues" },
    { name: "pull-requests", level: "write", why: "open pull requests and comment on them" },
    {
      name: "actions",
      level: reruns ? "write" : "read",
      why: reruns ? "start runs" : "read failing jobs' logs",
      optional: true,
    },
    { name: "checks", ...forChecks },
    { name: "statuses", ...forChecks },
  ];
}
