// The CLI's image tools. Their calls come to the broker, which adds the key and meters them.
import type { Workplace } from "../../edges/feature.js";
import type { Addition, Env, Route } from "../../values/addition.js";
import type { Models } from "../../values/models.js";

const DEFAULT_IMAGE_MODEL = "openai/gpt-image-2";
const MAKING_TOOLS = ["GENERATION", "EDIT", "VARIATION"];

function relayTo(models: Models, model: string): Route {
  return async (incoming, response) => {
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const url = new URL(incoming.url ?? "", "http://broker");
    const headers = { "content-type": incoming.headers["content-type"] ?? "" };
    const request = new Request(url, { method: "POST", headers, body: incoming, duplex: "half", signal: gone.signal });
    const reply = await models.image(model, url.pathname, request);
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  };
}

function imageModel({ config, journal, plan, resolveModel }: Workplace): string | undefined {
  // A review has no use for these tools, and their definitions are paid for on every turn.
  if (plan.fork || journal.state.request.intent !== "change") return undefined;
  const name = config["image-model"] || (config.providers.openai.key && DEFAULT_IMAGE_MODEL);
  return name ? resolveModel(name) : undefined;
}

export function visionModel({ config, resolveModel }: Workplace): string | undefined {
  return config["vision-model"] ? resolveModel(config["vision-model"]) : undefined;
}

export function imageTools(workplace: Workplace): Addition {
  const [maker, describer] = [imageModel(workplace), visionModel(workplace)];
  const cliEnv: Env = {};
  for (const tool of maker ? MAKING_TOOLS : []) {
    const prefix = `INFER_TOOLS_IMAGE_${tool}`;
    cliEnv[`${prefix}_ENABLED`] = workplace.job.env[`${prefix}_ENABLED`] ?? "true";
    cliEnv[`${prefix}_MODEL`] = `broker/${maker}`;
    cliEnv[`${prefix}_REQUIRE_APPROVAL`] = "false";
  }
  if (describer) {
    cliEnv.INFER_VISION_ANNOTATOR_ENABLED = "true";
    cliEnv.INFER_VISION_ANNOTATOR_MODEL = `broker/${describer}`;
  }
  return {
    cliEnv,
    models: describer ? [describer] : [],
    routes: maker ? { "/v1/images/": relayTo(workplace.models, maker) } : {},
  };
}
