import { onTestFinished } from "vitest";
import { providerInputName, readConfig } from "../../../src/config/config.js";
import { PROVIDERS } from "../../../src/config/providers.js";
import type { ChatMessage, ChatReply, ChatRequest } from "../../../src/models/chat.js";
import { NO_USAGE } from "../../../src/models/chat.js";
import { PATIENCE } from "../../../src/models/failure.js";
import { createModels } from "../../../src/models/models.js";
import { type Step, startModelServer } from "./server.js";

export const KEY = "made-up-provider-key";

export const TOOLS: ChatRequest["tools"] = ["Bash", "Read"].map((name) => ({
  type: "function",
  function: { name, description: name, parameters: { type: "object", properties: { command: { type: "string" } } } },
}));

export function configOf(inputs: Record<string, string>) {
  const env = Object.entries({ model: "any", ...inputs }).map(([name, value]) => [
    `INPUT_${name.toUpperCase()}`,
    value,
  ]);
  const { config, faults } = readConfig(Object.fromEntries(env));
  if (faults.size) throw new Error([...faults.values()].join("\n"));
  return config;
}

interface Setting {
  inputs?: Record<string, string>;
  env?: Record<string, string>;
  side?: Step;
  patience?: Partial<typeof PATIENCE>;
}

/** The broker's model side with every provider's URL on one scripted server, and a conversation kept as the CLI keeps it. */
export async function converse(model: string, script: Step[] | Step, setting: Setting = {}) {
  const server = await startModelServer(script, setting);
  onTestFinished(server.close);
  const access = Object.keys(PROVIDERS).flatMap((id) => [
    [providerInputName(id, "key"), KEY],
    [providerInputName(id, "url"), server.urlFor(id)],
  ]);
  const config = configOf({ ...Object.fromEntries(access), ...setting.inputs });
  let usage = NO_USAGE;
  const patience = { ...PATIENCE, firstWaitMs: 1, longestWaitMs: 1, ...setting.patience };
  const onUsage = (latest) => {
    usage = latest;
  };
  const models = createModels(config, setting.env ?? {}, onUsage, patience);
  onTestFinished(models.stop);
  const messages: ChatMessage[] = [
    { role: "system", content: "You fix bugs." },
    { role: "user", content: "Fix add()." },
  ];

  async function turn(signal = new AbortController().signal): Promise<ChatReply> {
    const reply = await models.complete(model, { messages: structuredClone(messages), tools: TOOLS }, signal);
    messages.push({ role: "assistant", content: reply.text, tool_calls: reply.toolCalls });
    for (const { id } of reply.toolCalls) messages.push({ role: "tool", tool_call_id: id, content: "add.js" });
    return reply;
  }

  return {
    server,
    models,
    messages,
    turn,
    usage: () => usage,
    /** The meter's totals in the shape of the server's. */
    metered: () => ({
      requests: usage.requests,
      input: usage.inputTokens,
      output: usage.outputTokens,
      cached: usage.cachedTokens,
    }),
  };
}
