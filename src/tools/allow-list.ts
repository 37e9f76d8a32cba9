import type { Config } from "../config/config.js";
import { compilePattern, type Pattern } from "../config/deep-checks.js";
import type { Env } from "../config/job.js";
import { patterns } from "../config/parsers.js";

// A plain entry also allows any arguments. Brace sets keep the list short enough to show the model as it is.
const READING = [
  "{cat,head,tail,wc,ls,tree,find,grep,rg,diff,cmp,sort,uniq,cut,tr,nl,jq,stat,file,du,basename,dirname,realpath}",
  "{echo,printf,pwd,cd,date,which,test,[,true,false,sleep}",
  "sed -n",
  "git {status,log,diff,show,blame,grep,shortlog,describe,ls-files,ls-tree,cat-file,rev-parse,rev-list,merge-base,fetch,ls-remote}",
  "git {branch,tag,remote}",
  "gh {issue,pr,run,release,workflow,repo,label} {list,view}",
  "gh pr {diff,checks,status}",
  "gh {search,api}",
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
  /** Behind the wall a list would protect nothing. Its entries then only say which writes `gh` may make. */
  anything: boolean;
  /** Commands that only read, as long as they have no option that writes or runs something. */
  reading: string[];
  /** Commands that are allowed with any arguments. */
  plain: string[];
  patterns: Pattern[];
  /** The plain entries that only let the agent handle the run's own work, and so grant no write on GitHub. */
  ownWork: string[];
  /** The list in few words, for the prompt. */
  summary: string[];
  /** A redirect may write in the checkout. */
  writable: boolean;
}

export interface Permissions {
  writable: boolean;
  /** Nothing of a fork's is run, so the workflow's own additions do not count. */
  fork: boolean;
  threadless: boolean;
  /** What features add. */
  added: string[];
}

const isPlain = (entry: string) => !/[\\^$*+?()[\]{}|]/.test(entry);

export async function buildAllowList(config: Config, env: Env, permissions: Permissions): Promise<AllowList> {
  const { writable, fork, threadless, added } = permissions;
  const ownWork = writable ? GIT_WRITING : [];
  const builtIn = [
    ...(threadless ? ["gh issue comment"] : []),
    ...(config["allow-commands"] && !fork ? DEVELOPMENT : []),
  ];
  const appended = fork
    ? added
    : [...config["bash-allow-append"], ...patterns(env.INFER_TOOLS_BASH_ALLOW_APPEND ?? ""), ...added];
  return {
    anything: config.walled && !fork && config["allow-commands"] !== false,
    reading: READING.flatMap(expand),
    plain: [...builtIn.flatMap(expand), ...appended.filter(isPlain)],
    patterns: await Promise.all(appended.filter((entry) => !isPlain(entry)).map(compilePattern)),
    ownWork: ownWork.flatMap(expand),
    summary: [...READING, ...ownWork, ...builtIn, ...appended.map((entry) => (isPlain(entry) ? entry : `/${entry}/`))],
    writable,
  };
}

export const startsWithCommand = (command: string, entry: string) =>
  command === entry || command.startsWith(`${entry} `);

/** Whether `allow-commands: true` adds this command to a list. */
export const isDevelopmentCommand = (command: string) =>
  DEVELOPMENT.flatMap(expand).some((entry) => startsWithCommand(command, entry));

/** The entries that the workflow or a mode granted, beyond reading. */
export const grantedEntries = (list: AllowList) => [
  ...list.ownWork,
  ...list.plain,
  ...list.patterns.map(({ source }) => source),
];

/** Whether an entry beyond the reading ones covers this command. */
export const grants = (list: AllowList, command: string) =>
  [...list.ownWork, ...list.plain].some((entry) => startsWithCommand(command, entry)) ||
  list.patterns.some((pattern) => pattern.matches(command));

/** The entries that spell out `word`, which a broad one such as `.*` does not. */
export function naming(list: AllowList, word: string): AllowList {
  const names = (source: string) => source.split(/(?:\\[a-zA-Z]|[^\w-])+?/).includes(word);
  const patterns = list.patterns.filter(({ source }) => names(source));
  return { ...list, ownWork: [], plain: list.plain.filter(names), patterns };
}

/** Whether an entry that spells out `word` covers the command with some arguments or other. */
export function grantsByName(list: AllowList, command: string, word: string): boolean {
  const named = naming(list, word);
  const startsLikeIt = (entry: string) => startsWithCommand(entry.replace(/^\^/, ""), command);
  return grants(named, command) || grants(named, `${command} 1`) || grantedEntries(named).some(startsLikeIt);
}

/** The pattern for a command with any arguments. The CLI splits its list at every comma. */
export const withAnyArguments = (command: string) =>
  `${command.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(",", "\\x2c")}( .*)?`;
