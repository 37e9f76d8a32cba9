// Reading a request's prose: the trigger phrase, `/model`, and what is being asked for.

import type { Config } from "../config/config.js";
import { oneLine } from "../lib/format.js";
import { visibleText } from "../lib/prose.js";
import { COMMANDS, type Command, type Task } from "./task.js";

const literally = (text: string) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");

/** The phrase as a whole handle: not part of `@infer-bot`, `@infer/core`, a URL or an email address. */
export function phrasePattern(phrase: string, ignoreCase: boolean): RegExp {
  const after = /\w$/.test(phrase) ? String.raw`(?!\w|[-./@]\w)` : "";
  return new RegExp(String.raw`(?<![\w@/]|\w[.+-](?=@))${literally(phrase)}${after}`, ignoreCase ? "i" : "");
}

const MODEL_COMMAND = /(?<![^\s(])\/model[^\S\n]+([\w@][\w./:@+-]{0,300})/;

/** People put a model's name in backticks, where it would not count as prose. */
export const unquoteModel = (markdown: string) => markdown.replace(/(?<![^\s(])(\/model +)`([^`\s]+)`/g, "$1$2");

export const withoutModelCommand = (text: string) => unquoteModel(text).replace(MODEL_COMMAND, "");

export function modelAskedFor(prose: string): string | undefined {
  return MODEL_COMMAND.exec(prose)?.[1]?.replace(/[.:/-]+$/, "");
}

const POLITE = /^(?:[\s,:;.!-]|(?:hi|hey|hello|please|pls|kindly|now|just|(?:can|could|would|will) you)\b)*/i;
const THANKS = /^(?:thanks|thank you|thx)\W*$/i;
const WORDS = /[\p{L}\p{N}…]/u;
const CHANGE_VERB = "(?:fix|address|apply|resolve|implement|update|correct|refactor|push|commit|add|remove|rewrite)";
/** "Add comments inline" is part of a review. */
const OF_A_REVIEW = String.raw`(?:\s+(?:your|some|any|a|inline|line|review|me))*\s+(?:comments?|suggestions?|feedback|notes?|thoughts|findings|review)\b(?!\s+(?:to|for|in) (?:the )?(?:code|function|class))`;
const ALSO_CHANGE = new RegExp(
  String.raw`(?:\b(?:and|then)|[,&+])\s+(?:(?:then|also|please)\s+)?(?!add${OF_A_REVIEW})${CHANGE_VERB}\b|[.;!\n]\s*(?:(?:also|please) )?fix (?:what|any|all|every|it|the)`,
  "i",
);

const ASKS_FOR_A_LOOK = new RegExp(
  `^(?:${[
    String.raw`(?:re-?|code[ -])?review\b(?!\s+(?:comments?|feedback)\b)`,
    String.raw`(?:ptal|wdyt|rfr|cr|lgtm\?|thoughts|feedback|critique|audit|proofread|(?:sanity|double)[ -]check)(?!\w)`,
    String.raw`(?:mind |want to )?(?:tak(?:e|ing)|hav(?:e|ing)|giv(?:e|ing)|do(?:ing)?|(?:can|could|may) (?:i|we) (?:get|have)|i(?: need|['’]d like)|needs?|ready for)(?: (?:this|it|me|us|a|an|another|your|some|one more|quick|second|final|code|full|thorough|careful|security))* (?:look|review|pass|once-over|feedback|thoughts|opinion)\b`,
    String.raw`(?:look(?:ing)? (?:at|over|through)|go (?:over|through)|check(?: over| out)?|mind reviewing) (?:this|it|the (?:pr|pull|diff|change)|my\b)`,
    String.raw`what do you think\b|(?:does|do) (?:this|it|these) look\b|how does (?:this|it) look\b`,
    String.raw`(?:see )?any(?:thing)? (?:issues|problems|concerns|thoughts|comments|feedback|bugs|wrong)\b|is (?:this|it) (?:ok|okay|good|ready|safe)\b`,
  ].join("|")})`,
  "i",
);

const PLEASANTRY =
  /\b(?:thank you|thanks?|thx|ty|cheers|a lot|so much|very much|many|again|great|nice|good|perfect|awesome|job|work|lgtm|looks|that|this|it|works|worked|helps|helped|for (?:the|your) \w+)\b/gi;

const withoutMention = (prose: string, mention: RegExpExecArray) => prose.replaceAll(mention[0], " ");

export const isOnlyThanks = (prose: string, mention: RegExpExecArray) =>
  /\b(?:thanks?|thx|ty|cheers)\b/i.test(prose) && !WORDS.test(withoutMention(prose, mention).replace(PLEASANTRY, ""));

/** The phrase stands in a list of people who are only copied in. */
const isCopiedIn = (prose: string, { index, 0: phrase }: RegExpExecArray) =>
  /(?<![\w-])(?:cc|fyi):?(?:[ ,]+(?:and )?@[\w/-]+)*[ ,]+(?:and )?$/i.test(
    prose.slice(Math.max(0, index - 300), index),
  ) && !WORDS.test(prose.slice(index + phrase.length).replace(/@[\w/-]+|\band\b/g, ""));

const hasCommand = (prose: string, name: string) => new RegExp(String.raw`(?<!\S)/${name}(?![\w/-]|\.\w)`).test(prose);

/** What is asked, without greetings. `mention` is the phrase as it was typed; a direct prompt has none. */
function askedIn(prose: string, mention?: RegExpExecArray): string {
  const tidy = (text: string) => withoutModelCommand(text).replace(POLITE, "");
  const after = tidy(mention ? prose.slice(mention.index + mention[0].length) : prose);
  // "Please review this, @infer" has its verb before the phrase.
  return WORDS.test(after) && !THANKS.test(after) ? after : tidy(prose.slice(0, mention?.index ?? 0)) + after;
}

/** Only a request that is nothing else is a command: "/help gives a 404" and "help me fix this" are work. */
export function commandOf(prose: string, mention?: RegExpExecArray): Command | undefined {
  const [, word] = /^\/?(\w+)(?:[\s,]+(?:please|now))*[\s.,!?]*$/.exec(askedIn(prose, mention).toLowerCase()) ?? [];
  return COMMANDS.find((command) => command === word);
}

const ASKS_FOR_PLAN =
  /^(?:plan(?:\W*$| (?:this|it|that|out|how|first)\b)|(?:make|write|draft|propose|give me|come up with) a plan\b(?= *(?:[^\w ]|$|(?:for|to|first|of|on)\b)))/i;
const NO_CODE_YET =
  /\b(?:(?:don['’]?t|do not) (?:code|implement|change|write)(?: (?:it|this|anything|any|code))*|no code) yet\b/i;
const THEN_DO_IT = /\b(?:and|then) (?:do it|build|carry it out|go ahead|execute)\b/i;

/** A path such as `GET /plan` is no command, so `/plan` must come first or have its own line. */
function asksForPlan(prose: string, asked: string): boolean {
  if (/^\/plan(?![\w/-]|\.\w)/i.test(asked) || /^\/plan *$/m.test(prose)) return true;
  if (ALSO_CHANGE.test(asked) || THEN_DO_IT.test(asked)) return ASKS_FOR_PLAN.test(asked) && NO_CODE_YET.test(asked);
  return ASKS_FOR_PLAN.test(asked) || (/\bplan\b/i.test(asked) && NO_CODE_YET.test(asked));
}

export function intentOf(prose: string, onPull: boolean, mention?: RegExpExecArray): Task["intent"] {
  const asked = askedIn(prose, mention);
  if (mention && asksForPlan(prose, asked)) return "plan";
  if (mention && (isCopiedIn(prose, mention) || /^\/?(?:cc|fyi)\W*$/i.test(asked))) return onPull ? "review" : "plan";
  if (!onPull) return "change";
  if (hasCommand(prose, "demo")) return "demo";
  if (hasCommand(prose, "review")) return "review";
  if (mention && (/^[@/]review$/i.test(mention[0]) || !WORDS.test(asked))) return "review";
  return ASKS_FOR_A_LOOK.test(asked) && !ALSO_CHANGE.test(asked) ? "review" : "change";
}

function firstLine(text: string, config: Config): string {
  const phrase = phrasePattern(config["trigger-phrase"], config["trigger-ignore-case"]);
  const said = withoutModelCommand(visibleText(text).replace(new RegExp(phrase, `g${phrase.flags}`), ""));
  const line =
    said.split("\n").find((candidate) => /[\p{L}\p{N}]/u.test(candidate) && !candidate.startsWith(">")) ?? "";
  return oneLine(line.replace(/^[\s#*,:-]+/, ""), 80).replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

/** The request in a few words. */
export const askedFor = (task: Task, config: Config) => firstLine(task.text, config);

/** What the work is called. On an issue the request often says just "fix this". */
export function titleOf(task: Task, config: Config): string {
  const { subject, kind } = task;
  const ofIssue = subject && !subject.isPull && kind !== "direct" && firstLine(subject.title, config);
  return ofIssue || askedFor(task, config) || "Make the requested change";
}
