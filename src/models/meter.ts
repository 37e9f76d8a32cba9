import type { Config } from "../config/config.js";
import { ActionError } from "../lib/errors.js";
import { count, dollars } from "../lib/format.js";
import { CapReached, NO_USAGE, type Usage } from "./chat.js";
import { costOf, NO_TOKENS, type Tokens } from "./prices.js";
import type { ModelTarget } from "./target.js";

const NEAR_SHARE = 0.8;
/** A reply that passes a cap is worth finishing, unless its output alone takes the run this far. */
const FAR_SHARE = 1.25;
const IMAGE_TOKENS = 1500;

/** For a provider that reports no usage: four bytes a token, and a flat figure for each image. */
export function estimateTokens(value: unknown): number {
  let images = 0;
  const text = JSON.stringify(value, (_, item) => {
    if (item?.type !== "file") return item;
    images += 1;
    return undefined;
  });
  return Math.ceil(Buffer.byteLength(text) / 4) + images * IMAGE_TOKENS;
}

/** Counts every call of the run, and holds the caps. */
export class Meter {
  private usage = NO_USAGE;
  private last = { tokens: 0, dollars: 0 };

  constructor(
    private readonly config: Config,
    private readonly onUsage: (usage: Usage) => void,
  ) {}

  async record(target: ModelTarget, tokens: Tokens, estimated: boolean): Promise<void> {
    const cost = await costOf(target, tokens, this.config);
    const { usage } = this;
    const before = usage.requests === 0 ? { input: 0, output: 0 } : usage.cost;
    this.last = { tokens: tokens.input + tokens.output, dollars: cost ? cost.input + cost.output : 0 };
    this.usage = {
      requests: usage.requests + 1,
      inputTokens: usage.inputTokens + tokens.input,
      cachedTokens: usage.cachedTokens + tokens.cacheRead,
      outputTokens: usage.outputTokens + tokens.output,
      cost: before && cost && { input: before.input + cost.input, output: before.output + cost.output },
      estimated: usage.estimated || estimated,
    };
    this.onUsage(this.usage);
  }

  /** A cost cap cannot hold for a model with no price. */
  async requirePrice(target: ModelTarget): Promise<void> {
    if (this.config["max-cost-usd"] !== undefined && !(await costOf(target, NO_TOKENS, this.config))) {
      throw new ActionError(
        `\`max-cost-usd\` is set, but the price of \`${target.model}\` is not known.`,
        `Give it in \`model-pricing\`, in dollars per million tokens: \`${target.model}: input=3, output=15\`. Or use \`max-total-tokens\`.`,
      );
    }
  }

  /** Throws unless a call to this model may start. */
  async admit(target: ModelTarget): Promise<void> {
    await this.requirePrice(target);
    const reached = this.caps().find(({ used, cap }) => used >= cap);
    if (!reached) return;
    const { input, used, cap, show } = reached;
    throw new CapReached(
      `The run reached its spend cap: it used ${show(used)}, and \`${input}\` is ${show(cap)}.`,
      `Raise \`${input}\`, or ask again to continue.`,
    );
  }

  /** How many tokens a reply may run to before it is stopped. */
  async mostOutput(target: ModelTarget): Promise<number> {
    const price = (await costOf(target, { ...NO_TOKENS, output: 1 }, this.config))?.output ?? 0;
    const room = this.caps().map(
      ({ input, used, cap }) => (cap * FAR_SHARE - used) / (input === "max-cost-usd" ? price : 1),
    );
    return Math.min(...room);
  }

  nearCap(): boolean {
    return this.caps().some(({ used, cap, last }) => used >= cap * NEAR_SHARE || used + 2 * last > cap);
  }

  private caps() {
    const { cost, inputTokens, outputTokens } = this.usage;
    const spent = cost ? cost.input + cost.output : 0;
    const tokens = (amount: number) => `${count(amount)} tokens`;
    return [
      { input: "max-cost-usd" as const, used: spent, last: this.last.dollars, show: dollars },
      { input: "max-total-tokens" as const, used: inputTokens + outputTokens, last: this.last.tokens, show: tokens },
    ].map((row) => ({ ...row, cap: this.config[row.input] ?? Number.POSITIVE_INFINITY }));
  }
}
