# Generated from src/config by `npm run generate`.

name: Infer Agent
description: Mention @infer on an issue or a pull request, and get a pull request, a review or an answer.
branding:
  icon: git-pull-request
  color: purple

inputs:
  model:
    description: The model, as `provider/name`. A request can pick another with `/model`.
    required: true
  fallback-model:
    description: Models that take over, in order, when one is overloaded, out of quota or gone, or refuses.
  allowed-models:
    description: Globs for the models that `/model` and `fallback-model` may pick. Empty allows any.
  reasoning-effort:
    description: "How hard the model thinks: `none`, `minimal`, `low`, `medium`, `high` or `xhigh`."
  context-window:
    description: The model's context window in tokens, where the price table lacks it.
  compact-auto-at:
    description: Summarise the conversation at this percentage of the context window, 20 to 100. Empty means 50, or before
      the model's price rises.
  vision-model:
    description: A model that describes the thread's images. Empty sends them to the main model.
  image-model:
    description: The model behind the image tools. Empty means `openai/gpt-image-2` when there is an OpenAI key.
  anthropic-federation-rule-id:
    description: Log in to Anthropic with the job's OIDC token, under this rule.
  anthropic-organization-id:
    description: The organisation that holds that rule.
  anthropic-service-account-id:
    description: The service account to act as. Optional.
  anthropic-workspace-id:
    description: The workspace, if the rule covers several.
  openai-identity-provider-id:
    description: Log in to OpenAI with the job's OIDC token, through this provider.
  openai-service-account-id:
    description: The service account to act as.
  openai-oidc-audience:
    description: The audience that the identity provider expects.
    default: "https://api.openai.com/v1"
  trigger-phrase:
    description: The mention that starts a run.
    default: "@infer"
  trigger-ignore-case:
    description: Match the phrase in any case.
    default: "false"
  trigger-label:
    description: Adding this label starts a run.
  trigger-assignee:
    description: Assigning this account starts a run.
  review-on-open:
    description: Review a pull request when it opens and on each push, unless it is a draft.
    default: "true"
  repair-ci:
    description: "Repair a pull request after a failed `workflow_run`: `own` for those that the action opened, `all` also
      for those of anyone with write access."
    default: "off"
  direct-prompt:
    description: A task to run on any event, with no mention.
  target-issue:
    description: The issue that gets the result when the event has no issue or pull request.
  allowed-actors:
    description: People and bots who may ask without write access.
  allowed-associations:
    description: Author associations that may ask without write access, such as `CONTRIBUTOR`.
  fork-label:
    description: When set, a fork's pull request needs this label.
  custom-instructions:
    description: Added to the system prompt. It is the task when there is no issue, pull request or `direct-prompt`.
  system-prompt-issue:
    description: Replaces the system prompt on issues.
  system-prompt-pr:
    description: Replaces the system prompt on pull requests.
  system-prompt-pr-fork:
    description: Replaces the system prompt on pull requests from forks.
  system-prompt-direct:
    description: Replaces the system prompt of `direct-prompt` runs.
  task-issue:
    description: Replaces the task template on issues.
  task-pr:
    description: Replaces the task template on pull requests.
  task-direct:
    description: Replaces the task template of `direct-prompt` runs.
  reminders-config:
    description: The CLI's reminders as YAML, in place of the action's own.
  output-schema:
    description: A JSON Schema. The answer must then hold matching JSON, which becomes `structured-output`.
  max-turns:
    description: The most model turns in a run.
    default: "150"
  max-cost-usd:
    description: No model call starts once the run has cost this many dollars.
  max-total-tokens:
    description: No model call starts once the run has used this many tokens.
  model-pricing:
    description: "Dollars per million tokens, one model a line: `provider/name: input=3, output=15, cache-read=0.3,
      cache-write=3.75`."
  max-minutes:
    description: Stop the agent and deliver its work after this long. Empty means no limit, or 55 with `github-app-slug` and
      no `github-app-client-id`.
  command-timeout-minutes:
    description: End a command that is silent for this long, or runs four times as long.
    default: "15"
  allow-commands:
    description: Empty allows any command while the sandbox's network is closed. False holds the agent to a list. With an
      open network or no sandbox, true adds the usual development tools to that list.
  bash-allow-append:
    description: Writes through `gh` to allow, and more commands where a list applies, as Go regular expressions by comma or line.
  network-allow:
    description: "What the sandbox may reach: `host`, `*.host`, `host:port`, `localhost:PORT`, or `*` for the whole network."
  services:
    description: The job's services, which the sandbox may reach.
    default: "${{ toJSON(job.services) }}"
  setup-command:
    description: A command that installs dependencies, with the network, before the agent acts. Empty installs from the lock
      files, and `off` installs nothing.
  web-fetch-domains:
    description: The domains that WebFetch may reach. Empty means GitHub's own.
  sandbox:
    description: Isolate the agent from the job's credentials. The run fails where the runner cannot.
    default: "true"
  pass-env:
    description: Names of secret variables that the agent may see.
  pass-paths:
    description: Files and folders in the home directory that the agent may see.
  github-token:
    description: The token for comments, pushes and pull requests.
    default: "${{ github.token }}"
  github-app-client-id:
    description: A GitHub App to act as, in place of `github-token`.
  github-app-private-key:
    description: That App's private key.
  github-app-slug:
    description: The GitHub App that `github-token` belongs to. Its bot authors the commits.
  github-app-user-id:
    description: That bot's user id, which saves a look-up.
  enable-git-operations:
    description: Set it to false for runs that only read and comment.
    default: "true"
  working-directory:
    description: The checkout's folder, if `actions/checkout` was given a `path`.
  base-branch:
    description: The branch that new work starts from and goes into. Empty means the one that is checked out.
  branch-prefix:
    description: How the names of the action's branches start. Empty means `fix/` for an issue, and `infer/` for the rest.
  pr-labels:
    description: Labels for each pull request that the action opens.
  pr-reviewers:
    description: People and `org/team`s to ask for a review once the work is finished.
  sign-off:
    description: Add the bot's `Signed-off-by` to each commit.
    default: "false"
  enable-git-hooks:
    description: Run the repository's hooks on each commit.
    default: "true"
  hooks-path:
    description: The folder that holds those hooks. Without it, those that an earlier step or set-up installed are run.
    default: ".githooks"
  fake-key-paths:
    description: Globs of test fixtures that may hold made-up tokens and keys. The job's own secrets never pass.
  verify-command:
    description: A shell command that must pass before the pull request is marked ready.
  verify-attempts:
    description: How many times the checks may run. The agent gets each failure but the last to fix.
    default: "3"
  require-push-approval:
    description: Keep new pull requests as drafts, and put changes to existing ones on a side branch.
    default: "false"
  sign-commits:
    description: Make commits through GitHub's API, so that they show as Verified.
    default: "false"
  review-inline:
    description: Post a review's findings on their lines, as one pull request review.
    default: "false"
  review-ignore:
    description: Files that reviews skip, as globs by comma or line, such as `docs/**, *.snap`.
  review-min-severity:
    description: "The least severe findings that a review reports: `critical`, `major`, `minor` or `nit`."
    default: "nit"
  upload-artifacts:
    description: Upload the agent's artifacts and show its images in the comment.
    default: "true"
  artifact-extensions:
    description: The file types that count as artifacts.
    default: "png,jpg,jpeg,gif,webp,svg,txt,md,csv,json,log,html,pdf"
  version:
    description: The release of the `infer` CLI. Only the default is tested.
    default: "v0.179.0"
  infer-path:
    description: An `infer` binary to use in place of a download.
  releases-url:
    description: Where the CLI's releases are, as `<url>/<version>/<file>`.
    default: "https://github.com/inference-gateway/cli/releases/download"
  apt:
    description: Debian or Ubuntu packages to install first.
  languages:
    description: "Toolchains to install first: `go`, `rust`, `node` (or `typescript`), `python`."
  skills:
    description: Skills to install, one a line.
  plugins:
    description: Plugins to install, one a line.
  skills-discovery:
    description: List the catalogue's skills in the prompt. That puts another repository's text before the model.
    default: "false"
  skills-repository:
    description: The repository that holds the catalogue.
    default: "inference-gateway/skills"
  agents:
    description: "A2A agents to run in containers: `name`, `name:tag` or `name=image`."
  mcp-config:
    description: MCP servers as `mcpServers` JSON, inline or as a path.
  record-demo:
    description: Let a request that asks for a demo record a terminal GIF.
    default: "false"
  memory-repo:
    description: The repository that keeps the agent's memory between runs, as `owner/name` or a git URL.
  memory-branch:
    description: The branch that holds the memory.
    default: "main"
  memory-sync-on-start:
    description: "`pull` reads the memory, and `off` starts the agent with none."
    default: "pull"
  memory-sync-on-finish:
    description: "`push` saves what the agent changed in the memory, and `off` does not."
    default: "push"
  memory-deploy-key:
    description: The SSH private key for an ssh `memory-repo`.
  memory-token:
    description: The token for an https `memory-repo`. On the runner's own GitHub server, empty means `github-token`.
  debug:
    description: Log what the action does in detail.
    default: "false"
  mirror-agent-logs:
    description: Copy the agent's transcript to the job log. Empty follows `debug`. False also keeps the tool calls out of
      the job summary.
  no-color:
    description: Keep colour codes out of the log and of command output.
    default: "false"
  show-footer:
    description: Show duration, tokens, cost and tool calls in the comment.
    default: "true"
  enable-heuristic-redaction:
    description: Also redact text that is shaped like a well-known token.
    default: "true"
  otel-exporter-otlp-endpoint:
    description: An OTLP/HTTP collector. Empty turns telemetry off.
  otel-exporter-otlp-headers:
    description: Headers for the collector, as `key=value` pairs.
  otel-service-name:
    description: The `service.name` resource attribute.
    default: "infer-action"
  otel-resource-attributes:
    description: More resource attributes, as `key=value` pairs.
  otel-collector:
    description: Relay the CLI's own spans and metrics too.
    default: "true"
  dry-run:
    description: Run a scripted agent on a copy of the checkout, and only print what would be written to GitHub.
    default: "false"
  mock-agent-scenario:
    description: "The dry run's script: `happy`, `failures`, `no-todos`, `empty`, `incomplete`, `no-git`, `commit-no-push`, `hang`."
    default: "happy"
  openai-api-key:
    description: The key for `openai/…` models.
  openai-api-url:
    description: The base URL for `openai/…` models.
  anthropic-api-key:
    description: The key for `anthropic/…` models.
  anthropic-api-url:
    description: The base URL for `anthropic/…` models.
  google-api-key:
    description: The key for `google/…` models.
  google-api-url:
    description: The base URL for `google/…` models.
  mistral-api-key:
    description: The key for `mistral/…` models.
  mistral-api-url:
    description: The base URL for `mistral/…` models.
  groq-api-key:
    description: The key for `groq/…` models.
  groq-api-url:
    description: The base URL for `groq/…` models.
  cohere-api-key:
    description: The key for `cohere/…` models.
  cohere-api-url:
    description: The base URL for `cohere/…` models.
  deepseek-api-key:
    description: The key for `deepseek/…` models.
  deepseek-api-url:
    description: The base URL for `deepseek/…` models.
  moonshot-api-key:
    description: The key for `moonshot/…` models.
  moonshot-api-url:
    description: The base URL for `moonshot/…` models.
  xai-api-key:
    description: The key for `xai/…` models.
  xai-api-url:
    description: The base URL for `xai/…` models.
  openrouter-api-key:
    description: The key for `openrouter/…` models.
  openrouter-api-url:
    description: The base URL for `openrouter/…` models.
  azure-api-key:
    description: The key for `azure/…` models.
  azure-api-url:
    description: The base URL for `azure/…` models.
  bedrock-api-key:
    description: The key for `bedrock/…` models.
  bedrock-api-url:
    description: The base URL for `bedrock/…` models.
  vertex-api-key:
    description: The key for `vertex/…` models.
  vertex-api-url:
    description: The base URL for `vertex/…` models.
  cloudflare-api-key:
    description: The key for `cloudflare/…` models.
  cloudflare-api-url:
    description: The base URL for `cloudflare/…` models.
  minimax-api-key:
    description: The key for `minimax/…` models.
  minimax-api-url:
    description: The base URL for `minimax/…` models.
  nvidia-api-key:
    description: The key for `nvidia/…` models.
  nvidia-api-url:
    description: The base URL for `nvidia/…` models.
  zai-api-key:
    description: The key for `zai/…` models.
  zai-api-url:
    description: The base URL for `zai/…` models.
  ollama-cloud-api-key:
    description: The key for `ollama_cloud/…` models.
  ollama-cloud-api-url:
    description: The base URL for `ollama_cloud/…` models.
  ollama-api-key:
    description: The key for `ollama/…` models.
  ollama-api-url:
    description: The base URL for `ollama/…` models.
  llamacpp-api-key:
    description: The key for `llamacpp/…` models.
  llamacpp-api-url:
    description: The base URL for `llamacpp/…` models.
  gateway-api-key:
    description: The key for `gateway/…` models.
  gateway-api-url:
    description: The base URL for `gateway/…` models.

outputs:
  status:
    description: "`success`, `needs-input`, `stopped-early`, `failed`, `skipped` or `refused`."
  result:
    description: One line that says how the run ended.
  response:
    description: The agent's answer.
  structured-output:
    description: The JSON that matches `output-schema`.
  findings:
    description: A review's open findings, earlier ones included, such as `{"critical":0,"major":2,"minor":1,"nit":0}`.
  exit-code:
    description: 0, 2 at the turn limit, another number after a failure, and empty when nothing ran.
  pr-url:
    description: The pull request that holds the work, if there is one.
  branch:
    description: The branch that holds the work, if there is one.
  stopped-early:
    description: "`true` when the agent stopped with its work unfinished or its checks failing."
  timed-out:
    description: "`true` after `max-minutes`, a job timeout or a cancel."
  run-duration-ms:
    description: How long the agent ran.
  cost-usd:
    description: What the model calls cost. Empty when the price is unknown.
  total-tokens:
    description: Input and output tokens of every model call.
  total-tool-calls-count:
    description: How many tool calls the agent made.
  failed-tool-calls-count:
    description: How many of them failed.
  transcript-path:
    description: The agent's whole transcript, as a file on the runner until the job ends.

runs:
  using: node20
  main: dist/index.js
  post: dist/index.js
