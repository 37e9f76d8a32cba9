import type { ServerResponse } from "node:http";
import { callerGone, type Route, readBody, sendJson } from "../broker/server.js";
import { messageOf } from "../lib/errors.js";
import type { ChatReply, ChatRequest, Models } from "../models/chat.js";

/** With any prefix but `anthropic` the CLI speaks OpenAI's format, so there is one format to serve. */
export const gatewayName = (model: string) => `broker/${model}`;

function sendReply(response: ServerResponse, request: ChatRequest, reply: ChatReply): void {
  const calls = reply.toolCalls.map((call, index) => ({ index, ...call }));
  const message = { role: "assistant", content: reply.text, ...(calls.length > 0 && { tool_calls: calls }) };
  const { inputTokens, outputTokens } = reply;
  const body = {
    id: "reply",
    object: request.stream ? "chat.completion.chunk" : "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model: request.model,
    choices: [{ index: 0, [request.stream ? "delta" : "message"]: message, finish_reason: reply.finishReason }],
    // Given all zeros, as for a turn's second call, the CLI would put its own estimate in its telemetry.
    usage: {
      prompt_tokens: inputTokens,
      completion_tokens: outputTokens,
      total_tokens: Math.max(1, inputTokens + outputTokens),
    },
  };
  if (request.stream) {
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${JSON.stringify(body)}\n\ndata: [DONE]\n\n`);
  } else sendJson(response, 200, body);
}

export interface ChatService {
  models: Models;
  /** The run's configured models, the main one first. No other can be called. */
  allowed: string[];
  /** Answers a request that has tools. Without it, every request goes to the provider as it is. */
  turn?: (request: ChatRequest) => Promise<ChatReply>;
}

export function chatRoutes({ models, allowed, turn }: ChatService): Record<string, Route> {
  return {
    "/v1/models": async (_, response) => {
      const modalities = { input: ["text"], output: ["text"] };
      sendJson(response, 200, {
        object: "list",
        data: allowed.map((model) => ({ id: gatewayName(model), modalities })),
      });
    },
    "/v1/chat/completions": async (incoming, response) => {
      const request: ChatRequest = JSON.parse((await readBody(incoming)).toString());
      const model = allowed.find((name) => name === request.model || gatewayName(name) === request.model);
      if (!model) return sendJson(response, 403, { error: "This run may not call that model." });
      const gone = callerGone(response);
      try {
        const reply = await (turn && request.tools?.length && model === allowed[0]
          ? turn(request)
          : models.complete(model, { ...request, max_tokens: undefined }, gone));
        sendReply(response, request, reply);
      } catch (error) {
        // The one status at which the CLI stops at once. The cause is already recorded on our side.
        sendJson(response, 402, { error: messageOf(error) });
      }
    },
  };
}

/** The broker adds the key to the image tools' calls, and meters them. */
export function imageRoute(models: Models, model: string): Route {
  return async (incoming, response) => {
    const url = new URL(incoming.url ?? "", "http://broker");
    const headers = { "content-type": incoming.headers["content-type"] ?? "" };
    const signal = callerGone(response);
    const request = new Request(url, { method: "POST", headers, body: incoming, duplex: "half", signal });
    const reply = await models.image(model, url.pathname, request);
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  };
}
