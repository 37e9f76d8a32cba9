import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ANY_COMMAND, expectHidden, resultsOf, searchFor } from "../support/extensions/canary.js";
import { type Env, startDocker } from "../support/extensions/docker.js";
import { bash, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const askModel = (env: Env, changes: { token?: string; model?: string; path?: string } = {}) =>
  fetch(new URL(changes.path ?? "v1/chat/completions", env.A2A_AGENT_CLIENT_BASE_URL), {
    method: "POST",
    headers: { authorization: `Bearer ${changes.token ?? env.A2A_AGENT_CLIENT_API_KEY}` },
    body: JSON.stringify({
      model: changes.model ?? env.A2A_AGENT_CLIENT_MODEL.replace(/^[^/]+\//, ""),
      messages: [{ role: "user", content: "A question from the container" }],
    }),
  });

/** An A2A server in the development kit's format. It records its calls, and a message says how its task ends. */
const a2aAgent =
  (calls = []) =>
  (env: Env) => {
    let ending: object;
    const ends = (state: string, text: string) => ({ status: { state, message: { parts: [{ text }] } } });
    async function work(text: string) {
      if (text === "ask me") return ends("TASK_STATE_INPUT_REQUIRED", "Which page?");
      if (text === "fail") return ends("TASK_STATE_FAILED", "The browser crashed.");
      if (text === "hang") return ends("TASK_STATE_WORKING", "");
      const { choices } = await (await askModel(env)).json();
      const file = { name: "../shot.txt", fileWithUri: "http://container.invalid:8081/artifacts/1/shot.txt" };
      return { ...ends("TASK_STATE_COMPLETED", choices[0].message.content), artifacts: [{ parts: [{ file }] }] };
    }
    return async (request, response) => {
      if (request.url === "/artifacts/1/shot.txt") return response.end("a screenshot");
      if (request.url === "/.well-known/agent-card.json") {
        return response.end(JSON.stringify({ description: "Drives a browser.", skills: [{ name: "navigate" }] }));
      }
      const { id, method, params } = await json(request);
      if (!method.includes("/")) return response.end(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601 } }));
      calls.push({ method, ...params });
      if (method === "message/send") ending = await work(params.message.parts[0].text);
      const state = method === "message/send" ? { status: { state: "TASK_STATE_SUBMITTED" } } : ending;
      response.end(JSON.stringify({ jsonrpc: "2.0", id, result: { id: "task", contextId: "talk", ...state } }));
    };
  };

test("agents run in containers, answer the model, and spend only through the meter", async () => {
  const s = await scene();
  const calls = [];
  const docker = await startDocker(s.root, {
    "ghcr.io/inference-gateway/browser-agent:firefox": a2aAgent(calls),
    "example.com/acme/crash:1": () => "fatal: no licence",
  });
  let container: Env;
  let refusals: number[];
  const run = await s.run({
    event: s.mention("@infer look at the site"),
    env: docker.env,
    inputs: {
      ...ANY_COMMAND,
      agents: "browser-agent:firefox, crash=example.com/acme/crash:1\r\nmissing,",
      "command-timeout-minutes": 0.08,
    },
    side: { text: "The page is blue.", usage: { input: 70_000, output: 11 } },
    script: [
      async () => {
        container = [...docker.containers.values()][0].env;
        const tries = [{ token: "wrong" }, { model: "openai/o3" }, { path: "command/bash" }];
        refusals = await Promise.all(tries.map(async (changes) => (await askModel(container, changes)).status));
        return bash("a2a browser-agent 'ask me'");
      },
      bash("a2a browser-agent 'the home page'"),
      ({ toolResults }) => bash(`cat '${/Saved to (.*)/.exec(toolResults[1])?.[1]}'`),
      bash("a2a browser-agent fail"),
      bash("a2a browser-agent hang"),
      bash("a2a crash hello"),
      () => searchFor(container.A2A_AGENT_CLIENT_API_KEY),
      say("It is blue."),
    ],
  });

  expect(run.model.requests[0].system).toContain("- browser-agent: Drives a browser. Skills: navigate");
  expect(resultsOf(run).slice(0, 6)).toEqual([
    "The task's state: input-required\nWhich page?",
    expect.stringMatching(/^The page is blue\.\nSaved to .*\/artifacts\/browser-agent-shot\.txt$/),
    "a screenshot",
    expect.stringContaining("The browser crashed."),
    expect.stringContaining("gave no answer"),
    expect.stringContaining("The agents:\n- browser-agent"),
  ]);
  const sent = calls.filter(({ method }) => method === "message/send").map(({ message }) => message);
  expect(sent.map(({ contextId, taskId }) => [contextId, taskId]).slice(0, 3)).toEqual([
    [undefined, undefined],
    ["talk", "task"],
    ["talk", undefined],
  ]);
  expect(calls.at(-1).method).toBe("tasks/cancel");

  expect(refusals).toEqual([401, 403, 404]);
  expect(Number(run.outputs["total-tokens"])).toBe(run.model.totals.input + run.model.totals.output);
  expect(run.model.totals.input).toBeGreaterThan(70_000);
  expectHidden(run, container.A2A_AGENT_CLIENT_API_KEY);
  for (const secret of [s.apiKey, s.github.token]) expect(JSON.stringify(container)).not.toContain(secret);
  expect(docker.calls.join()).not.toContain(container.A2A_AGENT_CLIENT_API_KEY);
  const started = docker.calls.filter(([verb]) => verb === "run").map((args) => args.join(" "));
  expect(started).toEqual(Array(3).fill(expect.stringContaining("--publish 127.0.0.1::8080")));

  const { body } = s.github.comments(1)[1];
  expect(body).toMatch(/`crash` is not available.*fatal: no licence/);
  expect(body).toMatch(/`missing` is not available.*ghcr.io\/inference-gateway\/missing:latest not found/);
  expect(run.outputs.status).toBe("success");
  expect(docker.containers.size).toBe(0);
});

test("post removes the containers of a killed main", async () => {
  const s = await scene();
  const docker = await startDocker(s.root, { "ghcr.io/inference-gateway/mock-agent:latest": a2aAgent() });
  const job = await s.start({
    event: s.mention("@infer go"),
    env: docker.env,
    inputs: { agents: "mock-agent" },
    script: [{ hang: true }],
  });
  await job.model.waitForRequest();
  expect(docker.containers.size).toBe(1);
  await job.kill();
  expect(docker.containers.size).toBe(0);
});

test("without a Docker engine the run goes on, and says so", async () => {
  const s = await scene();
  const docker = await startDocker(s.root, {}, { down: true });
  const run = await s.run({ event: s.mention("@infer go"), env: docker.env, inputs: { agents: "mock-agent" } });
  expect(run.outputs.status).toBe("success");
  expect(run.model.requests[0].system).not.toContain("a2a");
  expect(s.github.comments(1)[1].body).toMatch(/`agents` were not started.*Cannot connect to the Docker daemon/);
});
