// A prompt override may tell the agent to open the pull request. The action opens it, with the agent's words.

import { proposePullText } from "../../delivery/pull-request.js";
import { urlPath } from "../../lib/markdown.js";
import { otherBranches } from "../../workspace/lineage.js";
import { tipOf } from "../../workspace/state.js";
import type { GraphqlBody, Mutation } from "./operation.js";
import { type GhGate, hasRef } from "./policy.js";
import { cleaned, Refused, type WriteFields } from "./writes.js";

/** Stands for a pull request that is not open yet, or that a person has to open. */
const UNOPENED = "unopened";
const READINESS = ["markPullRequestReadyForReview", "convertPullRequestToDraft"];

const isText = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";

export class OwnPull {
  /** The agent's own name for the run's branch. */
  private alias?: string;

  constructor(private readonly gate: GhGate) {}

  get pull() {
    const { journal, plan, job } = this.gate.run;
    const { id, number, url } = journal.delivery.pull ??
      (plan.route === "own" ? plan.pull : undefined) ?? {
        id: UNOPENED,
        number: 0,
        url: `${job.repoUrl}/compare/${urlPath(plan.base)}...${urlPath(plan.branch)}`,
      };
    return { id, number, url };
  }

  hasNumber(number: number): boolean {
    return number > 0 && number === this.pull.number;
  }

  /** Takes the title and the body, and returns the fields that are left. */
  propose({ title, body, ...rest }: WriteFields, isEdit = true): WriteFields {
    const { journal } = this.gate.run;
    if (isText(title)) proposePullText(journal, "title", cleaned(title), isEdit);
    if (isText(body)) proposePullText(journal, "description", cleaned(body), isEdit);
    return rest;
  }

  /** Nothing if it is for another branch. What the agent pushed under a new name is on the run's branch. */
  async create({ head, ...input }: WriteFields): Promise<WriteFields | undefined> {
    const { gate } = this;
    const { plan } = gate.run;
    if (plan.route === "none") return undefined;
    const branch = String(head).replace(/^[^:]*:/, "");
    const other = otherBranches(gate.run.journal).find((kept) => [kept.name, kept.local, kept.branch].includes(branch));
    if (other && branch !== plan.branch)
      throw new Refused(`No pull request was opened. The action opens one for ${other.branch} when you have finished.`);
    if (branch !== plan.branch && (await hasRef(gate, `refs/heads/${branch}`))) return undefined;
    if (input.base && input.base !== plan.base)
      throw new Refused(
        `No pull request was opened, as this run's is for ${plan.base}. The action delivers work on another base when you have finished.`,
      );
    this.propose(input, false);
    await gate.checkpoint();
    if (tipOf(gate.run) === plan.start) throw new Refused("There is no change to propose yet.");
    this.alias = branch;
    if (this.pull.id === UNOPENED)
      throw new Refused("No pull request was opened. The action delivers your work when you have finished.");
    return this.pull;
  }

  /** The reply to a mutation on the run's own pull request, and what is left of it for the usual rules. */
  async adopt({ name, input }: Mutation): Promise<{ reply: WriteFields; rest?: WriteFields } | undefined> {
    if (name === "createPullRequest") {
      const pullRequest = await this.create({ ...input, head: input.headRefName, base: input.baseRefName });
      return pullRequest && { reply: { pullRequest } };
    }
    if (this.gate.run.plan.route === "none" || input.pullRequestId !== this.pull.id) return undefined;
    const reply = { pullRequest: { id: this.pull.id } };
    if (READINESS.includes(name))
      throw new Refused("The action marks it ready when you have finished and the checks pass.");
    if (name !== "updatePullRequest") return undefined;
    const rest = this.propose(input);
    return { reply, rest: Object.keys(rest).length > 1 ? rest : undefined };
  }

  /** Answers gh's search for a branch's pull request, where the truth would mislead it. */
  async find(read: GraphqlBody, send: (read: GraphqlBody) => Promise<Response>): Promise<object | undefined> {
    const { plan, journal } = this.gate.run;
    const { headRefName, states } = read.variables;
    if (!read.query.startsWith("query PullRequestForBranch")) return undefined;
    // `gh pr create` would stop at the draft that a checkpoint has opened, and its words would be lost.
    const creating = String(states) === "OPEN" && !journal.delivery.proposed;
    if (creating && headRefName === plan.branch && plan.route === "own") {
      return { data: { repository: { pullRequests: { nodes: [] } } } };
    }
    if (!this.alias || headRefName !== this.alias || headRefName === plan.branch) return undefined;
    const reply = await send({ ...read, variables: { ...read.variables, headRefName: plan.branch } });
    return JSON.parse(await reply.text(), (key, value) => (key === "headRefName" ? this.alias : value));
  }
}
