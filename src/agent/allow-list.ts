import type { Config } from "../config/config.js";
import { compilePattern, type Pattern } from "../config/go-pattern.js";
import { patterns } from "../config/parsers.js";
import type { Env } from "../values/addition.js";

// A plain entry also allows any arguments. Brace sets keep the list short enough to show the model as it is.
const READING = [
  "{cat,head,tail,wc,ls,tree,find,grep,rg,diff,cmp,sort,uniq,cut,tr,nl,jq,stat,file,du,basename,dirname,realpath}",
  "{echo,printf,pwd,cd,date,which,test,true,false,sleep}",
  "sed -n",
  "git {status,log,diff,show,blame,grep,shortlog,describe,ls-files,ls-tree,cat-file,rev-parse,rev-list,merge-base,fetch}",
  "git {branch,tag,remote}",
  "gh {issue,pr,run,release,workflow,repo,label} {list,view}",
  "gh pr {diff,checks,status}",
  "gh search",
];

/** For prompt overrides that still tell the agent to handle git. */
const GIT_WRITING = [
  "git {add,rm,mv,restore,commit,checkout,switch,merge,stash,pull,push}",
  "gh pr {create,edit,ready}",
];

const DEVELOPMENT = [
  "{node,npm,npx,yarn,pnpm,bun,deno,tsc,python,python3,pip,pip3,pytest,uv,poetry,tox,ruff,mypy,black}",
  "{go,gofmt,golangci-lint,cargo,rustc,rustfmt,java,javac,mvn,gradle,./mvnw,./gradlew,dotnet,ruby,bundle,rake,php,composer,swift}",
  "{make,cmake,ctest,ninja,task,just,gcc,g++,clang,mkdir,touch,cp,mv,rm,ln,chmod,sed,awk,tee,xargs,timeout}",
];

function expand(entry: string): string[] {
  const [set, choices] = /\{([^}]*)\}/.exec(entry) ?? [];
  return set && choices ? choices.split(",").flatMap((choice) => expand(entry.replace(set, choice))) : [entry];
}

export interface AllowList {
  /** Commands that only read, as long as they have no option that writes or runs something. */
  reading: string[];
  /** Commands that are allowed with any arguments. */
  plain: string[];
  patterns: Pattern[];
  /** The list in few words, for the prompt. */
  summary: string[];
  /** A redirect may write in the checkout. */
  writable: boolean;
}

export interface Latitude {
  writable: boolean;
  /** Nothing of a fork's is run, so the workflow's own additions do not count. */
  fork: boolean;
  threadless: boolean;
  /** What features add. */
  added: string[];
}

const isPlain = (entry: string) => !/[\\^$*+?()[\]{}|]/.test(entry);

export async function buildAllowList(config: Config, env: Env, latitude: Latitude): Promise<AllowList> {
  const { writable, fork, threadless, added } = latitude;
  const builtIn = [
    ...(writable ? GIT_WRITING : []),
    ...(threadless ? ["gh issue comment"] : []),
    ...(config["allow-commands"] && !fork ? DEVELOPMENT : []),
  ];
  const appended = fork
    ? added
    : [...config["bash-allow-append"], ...patterns(env.INFER_TOOLS_BASH_ALLOW_APPEND ?? ""), ...added];
  return {
    reading: READING.flatMap(expand),
    plain: [...builtIn.flatMap(expand), ...appended.filter(isPlain)],
    patterns: await Promise.all(appended.filter((entry) => !isPlain(entry)).map(compilePattern)),
    summary: [...READING, ...builtIn, ...appended.map((entry) => (isPlain(entry) ? entry : `/${entry}/`))],
    writable,
  };
}

export const startsWithCommand = (command: string, entry: string) =>
  command === entry || command.startsWith(`${entry} `);

/** The entries that the workflow or a mode granted, beyond reading. */
export const grantedEntries = (list: AllowList) => [...list.plain, ...list.patterns.map(({ source }) => source)];

/** Whether an entry beyond the reading ones covers this command. */
export const grants = (list: AllowList, command: string) =>
  list.plain.some((entry) => startsWithCommand(command, entry)) ||
  list.patterns.some((pattern) => pattern.matches(command));

/** Like `grants`, but a broad entry such as `.*` does not count: the entry has to spell out `word`. */
export function grantsByName(list: AllowList, command: string, word: string): boolean {
  const names = (source: string) => source.split(/[^\w-]+/).includes(word);
  return grants(
    { ...list, plain: list.plain.filter(names), patterns: list.patterns.filter(({ source }) => names(source)) },
    command,
  );
}

/** The list in the CLI's own syntax, which has no plain entries and splits at every comma. */
export function forCli(list: AllowList): string {
  const asPattern = (entry: string) => `${entry.replace(/[.+]/g, "\\$&")}( .*)?`;
  const sources = list.patterns.map(({ source }) => source.replace(/\\?,/g, "\\x2c"));
  return [...[...list.reading, ...list.plain].map(asPattern), ...sources].join("\n");
}
