import { tmpdir } from "node:os";

/** What the runner says about this job. Its `env` is the job's whole environment, so no program gets it as it is. */
export type Job = ReturnType<typeof readJob>;

export function readJob(variables: NodeJS.ProcessEnv) {
  const env = { ...variables } as Env;
  const [owner = "", repo = ""] = (env.GITHUB_REPOSITORY ?? "").split("/");
  const serverUrl = env.GITHUB_SERVER_URL || "https://github.com";
  const apiUrl = env.GITHUB_API_URL || "https://api.github.com";
  const repoUrl = `${serverUrl}/${owner}/${repo}`;
  const runId = env.GITHUB_RUN_ID || "0";
  const temp = env.RUNNER_TEMP || tmpdir();
  return {
    env,
    eventName: env.GITHUB_EVENT_NAME ?? "",
    /** In the form that Octokit takes. */
    repo: { owner, repo },
    repository: `${owner}/${repo}`,
    runId,
    runAttempt: env.GITHUB_RUN_ATTEMPT || "1",
    runUrl: `${repoUrl}/actions/runs/${runId}`,
    serverUrl,
    apiUrl,
    graphqlUrl: env.GITHUB_GRAPHQL_URL || `${apiUrl}/graphql`,
    /** The repository's page, which is also its git URL. */
    repoUrl,
    workspace: env.GITHUB_WORKSPACE || process.cwd(),
    temp,
    toolCache: env.RUNNER_TOOL_CACHE || temp,
  };
}

export type Env = Record<string, string>;
