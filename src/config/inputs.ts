import {
  amount,
  commandOrOff,
  flag,
  globs,
  httpUrl,
  input,
  integer,
  jobServices,
  list,
  networkEntry,
  oneOf,
  optional,
  pairs,
  patterns,
  prices,
  privateKey,
  secret,
  shaped,
  template,
  text,
  words,
} from "./parsers.js";

export const CLI_PIN = "v0.179.0";

const SCENARIOS = ["happy", "failures", "no-todos", "empty", "incomplete", "no-git", "commit-no-push", "hang"] as const;

const modelName = shaped(/^[\w@][\w./:@+-]*$/, "Write it as provider/name, such as anthropic/claude-opus-4-8.");
const version = (value: string) =>
  shaped(/^v\d+\.\d+\.\d+[\w.+-]*$/, `Use a release tag such as ${CLI_PIN}.`)(value.replace(/^v?/i, "v"));
const login = (value: string) =>
  value
    .replace(/^@/, "")
    .replace(/\[bot\]$/, "")
    .toLowerCase();
const language = (value: string) =>
  oneOf("go", "rust", "node", "typescript", "python")(value).replace("typescript", "node") as Language;
const domain = (value: string) =>
  shaped(
    /^[\w.-]+(:\d+)?$/,
    "Use a host name such as docs.example.com.",
  )(value.toLowerCase().replace(/^https?:\/\/|\*\.|\/$/g, ""));
const ASSOCIATIONS = "OWNER MEMBER COLLABORATOR CONTRIBUTOR FIRST_TIME_CONTRIBUTOR FIRST_TIMER NONE".split(" ");
const association = oneOf(...ASSOCIATIONS);
const aptPackage = shaped(/^[a-z0-9][a-z0-9+.-]+(:[a-z0-9]+)?(=[\w.+:~-]+)?$/, "Use a Debian package name.");
const repositoryPath = (value: string) =>
  shaped(/^(?!\/|(.*\/)?\.\.(\/|$))./, "Use a path inside the repository.")(value.replace(/^\.\/|\/+$/g, ""));

/** What `git check-ref-format` refuses. */
const NOT_IN_REF = /[^!-\uffff]|[~^:?*[\\\x7f]|\.\.|@\{|\/\/|(^|\/)\.|\.lock(\/|$)|^[-/]/;
function branchName(value: string): string {
  const name = value.replace(/^refs\/heads\//, "");
  if (NOT_IN_REF.test(name)) throw new Error("Use a name that git allows for a branch.");
  return name;
}
/** `bugfix` and `bugfix/*` both mean `bugfix/`. */
const branchPrefix = (value: string) => branchName(value.replace(/\*+$/, "")).replace(/[^/_-]$/, "$&/");
const reviewer = (value: string) =>
  shaped(/^[\w-]+(\/[\w.-]+)?$/, "Use a login, or `org/team`.")(value.replace(/^@/, ""));

export type Language = "go" | "rust" | "node" | "python";

/** The one source of the inputs: `Config`, validation, masking, action.yml and the reference page come from it. */
export const INPUT_GROUPS = {
  Model: {
    model: input(modelName, "", "The model, as `provider/name`. A request can pick another with `/model`."),
    "fallback-model": input(
      words(modelName),
      "",
      "Models that take over, in order, when one is overloaded, out of quota or gone, or refuses.",
    ),
    "allowed-models": input(
      words(text),
      "",
      "Globs for the models that `/model` and `fallback-model` may pick. Empty allows any.",
    ),
    "reasoning-effort": input(
      optional(oneOf("none", "minimal", "low", "medium", "high", "xhigh")),
      "",
      "How hard the model thinks: `none`, `minimal`, `low`, `medium`, `high` or `xhigh`.",
    ),
    "context-window": input(
      optional(integer(1000)),
      "",
      "The model's context window in tokens, where the price table lacks it.",
    ),
    "compact-auto-at": input(
      optional((value) => integer(20, 100)(value.replace(/\s*%$/, ""))),
      "",
      "Summarise the conversation at this percentage of the context window, 20 to 100. Empty means 50, or before the model's price rises.",
    ),
    "vision-model": input(
      optional(modelName),
      "",
      "A model that describes the thread's images. Empty sends them to the main model.",
    ),
    "image-model": input(
      optional(modelName),
      "",
      "The model behind the image tools. Empty means `openai/gpt-image-2` when there is an OpenAI key.",
    ),
  },
  "Logins without a key": {
    "anthropic-federation-rule-id": input(text, "", "Log in to Anthropic with the job's OIDC token, under this rule."),
    "anthropic-organization-id": input(text, "", "The organisation that holds that rule."),
    "anthropic-service-account-id": input(text, "", "The service account to act as. Optional."),
    "anthropic-workspace-id": input(text, "", "The workspace, if the rule covers several."),
    "openai-identity-provider-id": input(
      text,
      "",
      "Log in to OpenAI with the job's OIDC token, through this provider.",
    ),
    "openai-service-account-id": input(text, "", "The service account to act as."),
    "openai-oidc-audience": input(
      text,
      "https://api.openai.com/v1",
      "The audience that the identity provider expects.",
    ),
  },
  Triggers: {
    "trigger-phrase": input(text, "@infer", "The mention that starts a run."),
    "trigger-ignore-case": input(flag, "false", "Match the phrase in any case."),
    "trigger-label": input(text, "", "Adding this label starts a run."),
    "trigger-assignee": input(login, "", "Assigning this account starts a run."),
    "review-on-open": input(
      flag,
      "true",
      "Review a pull request when it opens and on each push, unless it is a draft.",
    ),
    "repair-ci": input(
      oneOf("off", "own", "all"),
      "off",
      "Repair a pull request after a failed `workflow_run`: `own` for those that the action opened, `all` also for those of anyone with write access.",
    ),
    "direct-prompt": input(text, "", "A task to run on any event, with no mention."),
    "target-issue": input(
      optional((value) => integer(1)(value.replace(/^#/, ""))),
      "",
      "The issue that gets the result when the event has no issue or pull request.",
    ),
    "allowed-actors": input(words(login), "", "People and bots who may ask without write access."),
    "allowed-associations": input(
      words(association),
      "",
      "Author associations that may ask without write access, such as `CONTRIBUTOR`.",
    ),
    "fork-label": input(text, "", "When set, a fork's pull request needs this label."),
  },
  Prompts: {
    "custom-instructions": input(
      text,
      "",
      "Added to the system prompt. It is the task when there is no issue, pull request or `direct-prompt`.",
    ),
    "system-prompt-issue": input(template("issueNumber"), "", "Replaces the system prompt on issues."),
    "system-prompt-pr": input(
      template("prNumber", "headRef", "baseRef"),
      "",
      "Replaces the system prompt on pull requests.",
    ),
    "system-prompt-pr-fork": input(
      template("prNumber", "headRef", "baseRef", "headRepoFullName"),
      "",
      "Replaces the system prompt on pull requests from forks.",
    ),
    "system-prompt-direct": input(template(), "", "Replaces the system prompt of `direct-prompt` runs."),
    "task-issue": input(
      template(
        "issueNumber",
        "issueTitle",
        "issueBody",
        "existingWorkSection",
        "recentCommentsSection",
        "triggeringCommentSection",
      ),
      "",
      "Replaces the task template on issues.",
    ),
    "task-pr": input(
      template(
        "prNumber",
        "prTitle",
        "prBody",
        "headRef",
        "baseRef",
        "forkNotice",
        "triggerSection",
        "otherCommentsSection",
        "diffStatSection",
        "ciChecksSection",
      ),
      "",
      "Replaces the task template on pull requests.",
    ),
    "task-direct": input(template("prompt"), "", "Replaces the task template of `direct-prompt` runs."),
    "reminders-config": input(text, "", "The CLI's reminders as YAML, in place of the action's own."),
    "output-schema": input(
      text,
      "",
      "A JSON Schema. The answer must then hold matching JSON, which becomes `structured-output`.",
    ),
  },
  Limits: {
    "max-turns": input(integer(1), "150", "The most model turns in a run."),
    "max-cost-usd": input(
      optional((value) => amount(100_000)(value.replace(/^\$\s*/, ""))),
      "",
      "No model call starts once the run has cost this many dollars.",
    ),
    "max-total-tokens": input(optional(integer(1)), "", "No model call starts once the run has used this many tokens."),
    "model-pricing": input(
      prices,
      "",
      "Dollars per million tokens, one model a line: `provider/name: input=3, output=15, cache-read=0.3, cache-write=3.75`.",
    ),
    "max-minutes": input(
      optional(amount(7200)),
      "",
      "Stop the agent and deliver its work after this long. Empty means no limit, or 55 with `github-app-slug` and no `github-app-client-id`.",
    ),
    "command-timeout-minutes": input(
      amount(7200),
      "15",
      "End a command that is silent for this long, or runs four times as long.",
    ),
  },
  "Commands and sandbox": {
    "allow-commands": input(
      optional(flag),
      "",
      "Empty allows any command while the sandbox's network is closed. False holds the agent to a list. With an open network or no sandbox, true adds the usual development tools to that list.",
    ),
    "bash-allow-append": input(
      patterns,
      "",
      "Writes through `gh` to allow, and more commands where a list applies, as Go regular expressions by comma or line.",
    ),
    "network-allow": input(
      words(networkEntry),
      "",
      "What the sandbox may reach: `host`, `*.host`, `host:port`, `localhost:PORT`, or `*` for the whole network.",
    ),
    // biome-ignore lint/suspicious/noTemplateCurlyInString: the runner fills this in
    services: input(jobServices, "${{ toJSON(job.services) }}", "The job's services, which the sandbox may reach."),
    "setup-command": input(
      commandOrOff,
      "",
      "A command that installs dependencies, with the network, before the agent acts. Empty installs from the lock files, and `off` installs nothing.",
    ),
    "web-fetch-domains": input(words(domain), "", "The domains that WebFetch may reach. Empty means GitHub's own."),
    sandbox: input(
      flag,
      "true",
      "Isolate the agent from the job's credentials. The run fails where the runner cannot.",
    ),
    "pass-env": input(
      words(shaped(/^[A-Za-z_]\w*$/, "Give the variable's name, not its value.")),
      "",
      "Names of secret variables that the agent may see.",
    ),
    "pass-paths": input(list(text), "", "Files and folders in the home directory that the agent may see."),
  },
  Delivery: {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: the runner fills this in
    "github-token": secret(text, "${{ github.token }}", "The token for comments, pushes and pull requests."),
    "github-app-client-id": input(text, "", "A GitHub App to act as, in place of `github-token`."),
    "github-app-private-key": secret(optional(privateKey), "", "That App's private key."),
    "github-app-slug": input(login, "", "The GitHub App that `github-token` belongs to. Its bot authors the commits."),
    "github-app-user-id": input(optional(integer(1)), "", "That bot's user id, which saves a look-up."),
    "enable-git-operations": input(flag, "true", "Set it to false for runs that only read and comment."),
    "working-directory": input(text, "", "The checkout's folder, if `actions/checkout` was given a `path`."),
    "base-branch": input(
      branchName,
      "",
      "The branch that new work starts from and goes into. Empty means the one that is checked out.",
    ),
    "branch-prefix": input(
      branchPrefix,
      "",
      "How the names of the action's branches start. Empty means `fix/` for an issue, and `infer/` for the rest.",
    ),
    "pr-labels": input(list(text), "", "Labels for each pull request that the action opens."),
    "pr-reviewers": input(words(reviewer), "", "People and `org/team`s to ask for a review once the work is finished."),
    "sign-off": input(flag, "false", "Add the bot's `Signed-off-by` to each commit."),
    "enable-git-hooks": input(flag, "true", "Run the repository's hooks on each commit."),
    "hooks-path": input(
      repositoryPath,
      ".githooks",
      "The folder that holds those hooks. Without it, those that an earlier step or set-up installed are run.",
    ),
    "fake-key-paths": input(
      globs,
      "",
      "Globs of test fixtures that may hold made-up tokens and keys. The job's own secrets never pass.",
    ),
    "verify-command": input(text, "", "A shell command that must pass before the pull request is marked ready."),
    "verify-attempts": input(
      integer(1, 20),
      "3",
      "How many times the checks may run. The agent gets each failure but the last to fix.",
    ),
    "require-push-approval": input(
      flag,
      "false",
      "Keep new pull requests as drafts, and put changes to existing ones on a side branch.",
    ),
    "sign-commits": input(flag, "false", "Make commits through GitHub's API, so that they show as Verified."),
    "review-inline": input(flag, "false", "Post a review's findings on their lines, as one pull request review."),
    "review-ignore": input(globs, "", "Files that reviews skip, as globs by comma or line, such as `docs/**, *.snap`."),
    "review-min-severity": input(
      oneOf("critical", "major", "minor", "nit"),
      "nit",
      "The least severe findings that a review reports: `critical`, `major`, `minor` or `nit`.",
    ),
    "upload-artifacts": input(flag, "true", "Upload the agent's artifacts and show its images in the comment."),
    "artifact-extensions": input(
      words((value) => value.toLowerCase().replace(/^\*?\./, "")),
      "png,jpg,jpeg,gif,webp,svg,txt,md,csv,json,log,html,pdf",
      "The file types that count as artifacts.",
    ),
  },
  "Set-up": {
    version: input(version, CLI_PIN, "The release of the `infer` CLI. Only the default is tested."),
    "infer-path": input(text, "", "An `infer` binary to use in place of a download."),
    "releases-url": input(
      httpUrl,
      "https://github.com/inference-gateway/cli/releases/download",
      "Where the CLI's releases are, as `<url>/<version>/<file>`.",
    ),
    apt: input(words(aptPackage), "", "Debian or Ubuntu packages to install first."),
    languages: input(
      words(language),
      "",
      "Toolchains to install first: `go`, `rust`, `node` (or `typescript`), `python`.",
    ),
  },
  Extensions: {
    skills: input(list(text), "", "Skills to install, one a line."),
    plugins: input(list(text), "", "Plugins to install, one a line."),
    "skills-discovery": input(
      flag,
      "false",
      "List the catalogue's skills in the prompt. That puts another repository's text before the model.",
    ),
    "skills-repository": input(
      shaped(/^[\w.-]+\/[\w.-]+$/, "Write it as owner/name."),
      "inference-gateway/skills",
      "The repository that holds the catalogue.",
    ),
    agents: input(
      words(shaped(/^\w[\w.-]*(:\w[\w.-]*|=\w[\w./:@-]*)?$/, "Write name, name:tag or name=image.")),
      "",
      "A2A agents to run in containers: `name`, `name:tag` or `name=image`.",
    ),
    "mcp-config": input(text, "", "MCP servers as `mcpServers` JSON, inline or as a path."),
    "record-demo": input(flag, "false", "Let a request that asks for a demo record a terminal GIF."),
    "memory-repo": input(
      text,
      "",
      "The repository that keeps the agent's memory between runs, as `owner/name` or a git URL.",
    ),
    "memory-branch": input(shaped(/^\w[\w./-]*$/, "Use a branch name."), "main", "The branch that holds the memory."),
    "memory-sync-on-start": input(
      oneOf("pull", "off"),
      "pull",
      "`pull` reads the memory, and `off` starts the agent with none.",
    ),
    "memory-sync-on-finish": input(
      oneOf("push", "off"),
      "push",
      "`push` saves what the agent changed in the memory, and `off` does not.",
    ),
    "memory-deploy-key": secret(text, "", "The SSH private key for an ssh `memory-repo`."),
    "memory-token": secret(
      text,
      "",
      "The token for an https `memory-repo`. On the runner's own GitHub server, empty means `github-token`.",
    ),
  },
  "Logs and telemetry": {
    debug: input(flag, "false", "Log what the action does in detail."),
    "mirror-agent-logs": input(
      optional(flag),
      "",
      "Copy the agent's transcript to the job log. Empty follows `debug`. False also keeps the tool calls out of the job summary.",
    ),
    "no-color": input(flag, "false", "Keep colour codes out of the log and of command output."),
    "show-footer": input(flag, "true", "Show duration, tokens, cost and tool calls in the comment."),
    "enable-heuristic-redaction": input(flag, "true", "Also redact text that is shaped like a well-known token."),
    "otel-exporter-otlp-endpoint": input(optional(httpUrl), "", "An OTLP/HTTP collector. Empty turns telemetry off."),
    "otel-exporter-otlp-headers": secret(pairs, "", "Headers for the collector, as `key=value` pairs."),
    "otel-service-name": input(text, "infer-action", "The `service.name` resource attribute."),
    "otel-resource-attributes": input(pairs, "", "More resource attributes, as `key=value` pairs."),
    "otel-collector": input(flag, "true", "Relay the CLI's own spans and metrics too."),
    "dry-run": input(
      flag,
      "false",
      "Run a scripted agent on a copy of the checkout, and only print what would be written to GitHub.",
    ),
    "mock-agent-scenario": input(
      oneOf(...SCENARIOS),
      "happy",
      `The dry run's script: ${SCENARIOS.map((name) => `\`${name}\``).join(", ")}.`,
    ),
  },
};
