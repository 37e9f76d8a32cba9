// Runs one case: a job of two todos and a check, with the case's fault and interruption.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { artifactService } from "../support/delivered.js";
import type { LoggedRequest } from "../support/github/traffic.js";
import { plan } from "../support/jobs.js";
import { bash, say, together, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import type { Case } from "./cases.js";
import { smallDisk } from "./small-disk.js";

const TODOS = ["Write the first note", "Write the second note"];
// The second is too large to travel inside a signed tree.
export const EDITS = { "first.txt": "The first edit.\n", "second.txt": "The second edit.\n".repeat(3000) };
const [FIRST, SECOND] = Object.entries(EDITS) as [[string, string], [string, string]];
const CHECK = "test -f first.txt && test -f second.txt";
const WORKFLOW = ".github/workflows/ci.yml";
const SLOW_CHECK = "sleep 600";

const textOf = (path: string) => (existsSync(path) ? readFileSync(path, "utf8") : undefined);

function gitConfigOf({ workspace, temp, home }) {
  const credentials = readdirSync(temp).filter((name) => name.startsWith("git-credentials"));
  const files = [join(workspace, ".git/config"), join(home, ".gitconfig")];
  return [...files, ...credentials.map((name) => join(temp, name))].map(textOf);
}

export async function play({ job, fault, interrupt, filler, workflowsMove }: Case) {
  const files = workflowsMove ? { [WORKFLOW]: "on: push\n" } : {};
  const [stage, service] = await Promise.all([scene({ files }), artifactService()]);
  const disk = filler ? smallDisk(stage) : undefined;
  const { github, workspace } = stage;
  const event = stage.mention("@infer write the notes", job.thread(github));
  const found = { main: github.sha("main"), head: github.pulls[0]?.headSha, config: [] as unknown[] };
  const made = new Set<string>();
  const at = interrupt?.at ?? {};
  let [mainRuns, interrupted, requests, matches] = [true, false, 0, 0];

  async function strike() {
    interrupted = true;
    if (interrupt?.delayMs) await sleep(interrupt.delayMs);
    if (!mainRuns) return;
    if (interrupt?.signals === "SIGKILL") void action.kill();
    else void action.cancel(interrupt?.signals === "cancel" ? {} : { termAfterMs: 100, killAfterMs: 50 });
  }
  function onRequest(request: LoggedRequest | number) {
    const due =
      ++requests === at.request ||
      request === at.turn ||
      (typeof request === "object" && at.call?.is(request) && ++matches === (at.call.nth ?? 1));
    if (due) void strike();
  }
  github.onRequest(onRequest);
  if (workflowsMove === "for the API too")
    github.fault({ match: ({ path }) => path.endsWith("/git/refs"), status: 403, times: "always" });
  const active = fault && github.fault({ ...fault, match: fault.call.is, nth: fault.call.nth });

  /** So that each job makes the same calls in the same order, however busy the machine is. */
  const pushed = (count: number) => async () => {
    const moved = () => github.pushes.length >= count && (job.meanwhile || github.pulls.length > 0);
    while (mainRuns && !workflowsMove && !moved() && !active?.hits && !interrupted) await sleep(20);
  };
  const turns = [
    () => {
      if (workflowsMove) found.main = github.commit("main", { [WORKFLOW]: "on: [push, pull_request]\n" });
      return together(plan(TODOS, 0), write(...FIRST));
    },
    () => made.add(FIRST[0]) && plan(TODOS, 1),
    async () => {
      await pushed(1)();
      job.meanwhile?.(github);
      return write(...SECOND);
    },
    () => made.add(SECOND[0]) && (filler ? bash(filler) : plan(TODOS, 2)),
    ...(filler ? [() => plan(TODOS, 2)] : []),
    () => pushed(2)().then(() => say("Both notes are written.")),
  ];

  const action = await stage.start({
    event,
    env: { ...service.env, ...disk?.env },
    wrap: disk?.wrap,
    inputs: {
      "allow-commands": true,
      "verify-command": at === "check" ? SLOW_CHECK : CHECK,
      ...job.inputs,
    },
    script: turns.map((turn, index) => () => {
      onRequest(index + 1);
      return turn();
    }),
    before: (_, folders) => {
      found.config = gitConfigOf(folders);
      return disk?.mount();
    },
    beforePost() {
      mainRuns = false;
      active?.clear();
      for (const [name, text] of [FIRST, SECOND]) if (textOf(join(workspace, name)) === text) made.add(name);
    },
  });
  if (at === "check") {
    while (mainRuns && !action.survivors().some(({ command }) => command === SLOW_CHECK)) await sleep(20);
    void strike();
  }
  const run = await action.finished;
  const disturbed = (!fault || Boolean(active?.hits)) && (!interrupt || interrupted);
  return { stage, run, found, disturbed, made: [...made], artifacts: service.artifacts, config: gitConfigOf(stage) };
}
