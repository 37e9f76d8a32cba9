import { createHash } from "node:crypto";
import { type ChatReply, type ChatRequest, type Models, ModelUnavailable } from "./chat.js";

/** Nine letters and digits suit every provider. Each has rules of its own, which another's ids break. */
const neutralId = (id: string) => createHash("sha256").update(id).digest("hex").slice(0, 9);

function withNeutralIds(request: ChatRequest, inherited: Set<string>): ChatRequest {
  const renamed = (id: string) => (inherited.has(id) ? neutralId(id) : id);
  const messages = request.messages.map((message) => ({
    ...message,
    tool_call_id: message.tool_call_id && renamed(message.tool_call_id),
    tool_calls: message.tool_calls?.map((call) => ({ ...call, id: renamed(call.id) })),
  }));
  return { ...request, messages };
}

/**
 * When a model of the chain is unavailable, the next one takes over its calls for the rest of the run. Going back
 * would lose the cache a second time. All share one meter, so the caps hold.
 */
export function withFallbacks(
  models: Models,
  chain: string[],
  onTakeOver: (model: string, cause: string) => Promise<void>,
): Models {
  let current = 0;
  /** The calls that earlier models made. */
  const inherited = new Set<string>();
  async function complete(asked: string, request: ChatRequest, signal: AbortSignal): Promise<ChatReply> {
    const [at, model = asked, next] = [current, ...chain.slice(current)];
    if (!chain.slice(0, at + 1).includes(asked)) return models.complete(asked, request, signal);
    try {
      return await models.complete(model, at > 0 ? withNeutralIds(request, inherited) : request, signal, Boolean(next));
    } catch (error) {
      if (!(error instanceof ModelUnavailable) || !next) throw error;
      for (const { id } of request.messages.flatMap((message) => message.tool_calls ?? [])) inherited.add(id);
      // A call that ran beside this one may have moved on already.
      if (current === at) {
        current++;
        await onTakeOver(next, error.message);
      }
      return complete(asked, request, signal);
    }
  }
  return { ...models, complete };
}
