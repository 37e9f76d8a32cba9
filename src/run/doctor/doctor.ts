// `/doctor`: tries each thing that a run needs, with no agent and no push.

import { appendFileSync, readlinkSync } from "node:fs";
import { reachableHosts } from "../../broker/network/doors.js";
import { deepFaults } from "../../config/deep-checks.js";
import { outputsWithoutRun, setOutputs } from "../../config/outputs.js";
import { fetchThread } from "../../github/fetch-thread.js";
import type { Thread } from "../../github/thread.js";
import { locateCli } from "../../infer-cli/install.js";
import { messageOf } from "../../lib/errors.js";
import { count, dollars } from "../../lib/format.js";
import { log } from "../../lib/log.js";
import { code, codeList } from "../../lib/markdown.js";
import { asPostable } from "../../lib/outside-images.js";
import { type ChatRequest, NO_USAGE } from "../../models/chat.js";
import { agentEnvironment } from "../../sandbox/environment.js";
import { programOutput } from "../../sandbox/process.js";
import { readCheckout } from "../../workspace/checkout.js";
import { planWork } from "../../workspace/plan.js";
import { planSetup } from "../../workspace/setup-plan.js";
import { postNotice } from "../answer-command.js";
import { allowedModel } from "../choose-models.js";
import type { RunContext } from "../context.js";
import { openSandboxFor } from "../enclosure.js";
import { type Resources, tidy } from "../finish.js";
import { type Checked, checkFailed, checkLines, checkPassed, checkWarns, renderCheckList } from "./check-list.js";
import { checkGitHub } from "./github-checks.js";

const CALL_MS = 120_000;

/** With a tool, the request has the options of a real turn. */
const TINY_CALL: ChatRequest = {
  messages: [{ role: "user", content: "Reply with the word OK." }],
  tools: [{ type: "function", function: { name: "Wait", description: "Not needed here." } }],
};

async function checkInputs({ config, job }: RunContext, faults: string[]): Promise<Checked[]> {
  const all = [...faults, ...(await deepFaults(config, job.env))];
  if (all.length === 0) return [checkPassed("All are valid.")];
  return all.map((fault) => checkFailed(fault, "Correct it in the step's `with:` block."));
}

async function checkSandbox(run: RunContext, resources: Resources): Promise<Checked[]> {
  const { config, job } = run;
  if (!config.sandbox)
    return [checkWarns("It is off, so the agent can reach the job's credentials.", "Remove `sandbox: false`.")];
  resources.sandbox = openSandboxFor(run, job.env, []);
  const namespace = "/proc/self/ns/net";
  const options = { cwd: job.workspace, env: agentEnvironment(job, []).env };
  const inside = await programOutput(await resources.sandbox, ["readlink", namespace], options);
  const reachable = reachableHosts(job, config);
  const network =
    inside.trim() === readlinkSync(namespace)
      ? checkWarns(
          "Its network is open, so the agent can send the checkout to any host.",
          "Name the hosts in `network-allow`, in place of `*`.",
        )
      : checkPassed(`Its network is closed${reachable.length > 0 ? `, except for ${codeList(reachable, 20)}` : ""}.`);
  return [checkPassed("It works on this runner."), network];
}

async function checkCli(run: RunContext): Promise<Checked> {
  await locateCli(run).install();
  return checkPassed(`${code(run.config["infer-path"] || `infer ${run.config.version}`)} is ready.`);
}

async function checkModel(run: RunContext, given: string): Promise<Checked[]> {
  const model = allowedModel(run, given);
  let cost = NO_USAGE.cost;
  const models = run.createModels((usage) => {
    cost = usage.cost;
  });
  const { contextWindow, isWindowGuessed } = await models.prepare(model);
  await models.complete(model, TINY_CALL, AbortSignal.timeout(CALL_MS), true).finally(models.stop);
  const window = `a context window of ${count(contextWindow)} tokens`;
  const price = cost ? `That call cost ${dollars(cost.input + cost.output)}.` : "";
  const pricing = `Add ${code(`${model}: input=3, output=15`)}, with its real prices, to \`model-pricing\`.`;
  return [
    checkPassed([`${code(model)} answers${isWindowGuessed ? "" : `, and has ${window}`}.`, price].join(" ").trim()),
    ...(cost ? [] : [checkWarns("Its price is not known, so results show no cost.", pricing)]),
    ...(isWindowGuessed
      ? [checkWarns(`It is taken to have ${window}, which is a guess.`, "Set `context-window`.")]
      : []),
  ];
}

/** For the commit that is checked out, wherever the question was asked. */
async function checkSetup(run: RunContext, defaultBranch: string): Promise<Checked> {
  const { config, hostGit, job, task } = run;
  const checkout = await readCheckout(hostGit);
  const bare = { ...task, subject: undefined, defaultBranch };
  const thread = await fetchThread(run.github, job, bare);
  const setup = await planSetup(
    { ...run, plan: planWork(bare, thread, checkout, config, job.runId) },
    thread,
    checkout,
  );
  const steps = [
    ...(config.apt.length > 0 ? [`apt, for ${codeList(config.apt, 20)}`] : []),
    ...config.languages.map((language) => `the installer of ${language}`),
    ...[...(setup?.online ?? []), ...(setup?.offline ?? [])].map(
      ({ name, install }) => `${code(install)} for ${code(name)}`,
    ),
  ];
  const skipped = setup?.skipped.length ? ` It would skip ${setup.skipped.join(", ")}.` : "";
  const advice = steps.length > 0 || skipped ? "" : " If the tests need dependencies, set `setup-command`.";
  return checkPassed(`It would run ${steps.join("; ") || "nothing"}.${skipped}${advice}`);
}

/** Returns the step's exit code. The list goes to the log, the job summary, the outputs and the thread, if there is one. */
export async function runDoctor(
  run: RunContext,
  resources: Resources,
  faults: string[],
  reading: Promise<Thread>,
): Promise<number> {
  const { config, job, journal, task } = run;
  // If the thread cannot be read, the checks say why.
  const defaultBranch = task.defaultBranch ?? (await reading.catch(() => undefined))?.defaultBranch ?? "main";
  const checks = await Promise.all([
    checkLines("Inputs", () => checkInputs(run, faults)),
    checkLines("Sandbox", () => checkSandbox(run, resources)),
    checkLines("CLI", () => checkCli(run)),
    checkLines("Model", () => checkModel(run, journal.run.model)),
    ...config["fallback-model"].map((model) => checkLines("Fallback model", () => checkModel(run, model))),
    checkGitHub(run, defaultBranch),
    checkLines("Set-up", () => checkSetup(run, defaultBranch)),
  ]);
  const { headline, text } = renderCheckList(checks.flat());
  const isReady = checks.flat().every(({ verdict }) => verdict !== "failed");
  log.info(text);
  if (!isReady) log.error(`${headline}. The list is in the job summary.`);
  if (job.env.GITHUB_STEP_SUMMARY) appendFileSync(job.env.GITHUB_STEP_SUMMARY, `${asPostable(text, job.serverUrl)}\n`);
  setOutputs({
    ...outputsWithoutRun("failed", headline),
    response: text,
    ...(isReady && { status: "success", "exit-code": "0" }),
  });
  await postNotice(run, text).catch((error) => log.info(messageOf(error)));
  await tidy(run, resources);
  return isReady ? 0 : 1;
}
