// Reading a request's prose: the trigger phrase, `/model`, and what is being asked for.
import type { Request } from "../values/request.js";

const literally = (text: string) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");

/** The phrase as a whole handle: not part of `@infer-bot`, `@infer/core`, a URL or an email address. */
export function phrasePattern(phrase: string, ignoreCase: boolean): RegExp {
  const after = /\w$/.test(phrase) ? String.raw`(?!\w|[-./@]\w)` : "";
  return new RegExp(String.raw`(?<![\w@/]|\w[.+-](?=@))${literally(phrase)}${after}`, ignoreCase ? "i" : "");
}

const MODEL_COMMAND = /(?<!\S)\/model[^\S\n]+([\w@][\w./:@+-]*)/;

export function modelAskedFor(prose: string): string | undefined {
  return MODEL_COMMAND.exec(prose)?.[1]?.replace(/[.:/-]+$/, "");
}

const POLITE = /^(?:[\s,:;.!-]|(?:hi|hey|hello|please|pls|kindly|now|just|(?:can|could|would|will) you)\b)*/i;
const ALSO_CHANGE =
  /(?:\b(?:and|then)|[,&+])\s+(?:(?:then|also|please)\s+)?(?:fix|address|apply|resolve|implement|update|correct|refactor|push|commit)\b/i;

const hasCommand = (prose: string, name: string) => new RegExp(String.raw`(?<!\S)/${name}(?![\w/-]|\.\w)`).test(prose);

/** `mention` is the phrase as it was typed; a direct prompt has none. Only a pull request has other intents. */
export function intentOf(prose: string, mention?: RegExpExecArray | null): Request["intent"] {
  const tidy = (text: string) => text.replace(MODEL_COMMAND, "").replace(POLITE, "");
  const after = tidy(mention ? prose.slice(mention.index + mention[0].length) : prose);
  // "Please review this, @infer" has its verb before the phrase.
  const asked = /[\p{L}\p{N}…]/u.test(after) ? after : tidy(prose.slice(0, mention?.index ?? 0));
  if (hasCommand(prose, "demo")) return "demo";
  if (hasCommand(prose, "review") && !ALSO_CHANGE.test(asked)) return "review";
  if (mention && (/^[@/]review$/i.test(mention[0]) || !/[\p{L}\p{N}…]/u.test(asked))) return "review";
  return /^(?:re-?)?review\b(?!\s+(?:comments?|feedback)\b)/i.test(asked) && !ALSO_CHANGE.test(asked)
    ? "review"
    : "change";
}
