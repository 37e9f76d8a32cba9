// Which models a run may call, and the hand-over from one to the next.

import type { Session } from "../agent/session.js";
import { ActionError } from "../lib/errors.js";
import { code, codeList } from "../lib/markdown.js";
import { withFallbacks } from "../models/models.js";
import { isModelAllowed } from "../trigger/admission.js";
import type { RunContext } from "./context.js";

/** Returns `provider/name`, or throws. The workflow's own `model` needs no entry in `allowed-models`. */
export function allowedModel({ config, resolveModel }: RunContext, given: string): string {
  const model = resolveModel(given);
  if (given === config.model || model === config.model || isModelAllowed(model, config)) return model;
  throw new ActionError(
    `${code(model)} is not among this workflow's \`allowed-models\`.`,
    `Ask again with one of: ${codeList(config["allowed-models"], 50)}.`,
  );
}

/** A fallback that could not be called is reported on every run, so that it is not first found out in an outage. */
export async function addFallbacks(session: Session): Promise<void> {
  const { run, models } = session;
  const { journal, config } = run;
  const chain = new Set([journal.run.model]);
  for (const given of config["fallback-model"]) {
    try {
      const model = allowedModel(run, given);
      await models.prepare(model);
      chain.add(model);
    } catch (error) {
      journal.noteFailure(`The \`fallback-model\` ${code(given)} cannot take over`, error);
    }
  }
  session.models = withFallbacks(models, [...chain], async (model, cause) => {
    journal.noteFailure(`${code(model)} took over from ${code(journal.run.model)}`, cause);
    journal.save("run", { model });
    Object.assign(session, await models.prepare(model));
  });
}
