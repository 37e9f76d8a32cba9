import type { Config } from "../config/config.js";
import { clip, paragraphs } from "../text/format.js";
import { fillTemplate } from "../text/template.js";
import type { Request } from "../values/request.js";
import type { Pull } from "../values/thread.js";
import type { Plan } from "../values/work.js";
import { FINDINGS_FORMAT, ROLES, repositoryInstructions, schemaFormat } from "./prompts.js";

const INSTRUCTIONS_CHARACTERS = 40_000;

function override(config: Config, request: Request, pull?: Pull): string {
  if (request.kind === "direct") return config["system-prompt-direct"];
  if (!pull) return fillTemplate(config["system-prompt-issue"], { issueNumber: request.subject?.number ?? "" });
  const values = {
    prNumber: pull.number,
    headRef: pull.headRef,
    baseRef: pull.baseRef,
    headRepoFullName: pull.fork ?? "",
  };
  return fillTemplate(config[pull.fork ? "system-prompt-pr-fork" : "system-prompt-pr"], values);
}

export interface PromptParts {
  pull?: Pull;
  workplace: string;
  /** AGENTS.md of the base. */
  instructions: string;
  added: string[];
}

/** An override replaces the role. The facts of the run, and the formats that the action reads, always follow. */
export function systemPrompt(config: Config, request: Request, plan: Plan, parts: PromptParts): string {
  const role = request.intent === "change" && plan.route === "none" ? "advise" : request.intent;
  const custom = config["custom-instructions"];
  return paragraphs(
    override(config, request, parts.pull) || ROLES[role],
    parts.instructions.trim() && repositoryInstructions(clip(parts.instructions.trim(), INSTRUCTIONS_CHARACTERS)),
    custom !== request.text && custom,
    parts.workplace,
    request.occasion && `This run was started by ${request.occasion}.`,
    ...parts.added,
    request.intent === "review" && FINDINGS_FORMAT,
    config["output-schema"] && schemaFormat(config["output-schema"]),
  );
}
