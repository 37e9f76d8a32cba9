// The last steps of a launch. They give up the privileges, say so with a NUL, and read exactly the command from their
// input. So the caller's variables and arguments never meet a privileged program, or sudo's log.

import { isAbsolute } from "node:path";
import { type Holder, type Mode, OWN_IDS, toOwnIds } from "./holder.js";
import { systemProgram } from "./host.js";
import { shellQuote } from "./shell.js";
import { VSOCK_FILTER } from "./vsock.js";

interface Command {
  cwd: string;
  variables: [name: string, value: string][];
  argv: string[];
}

export interface Trampoline {
  /** Runs in the holder's namespaces, with its privileges. */
  argv: string[];
  encode(command: Command): string;
}

const READ_AND_RUN = String.raw`printf '\0' >&2; read -r size && read -rN "$size" command && eval "$command"`;

const inBash = (mode: Mode): Trampoline => ({
  argv: [
    ...toOwnIds(mode),
    ...[systemProgram("setpriv"), ...mode.drop, "--no-new-privs"],
    ...[systemProgram("bash"), "--norc", "-c", READ_AND_RUN],
  ],
  encode({ cwd, variables, argv }) {
    // env would take a program with "=" in its path for one more variable.
    const program = argv[0]?.includes("=") ? [systemProgram("nice"), "-n0", ...argv] : argv;
    const words = [systemProgram("env"), "-i", "--", ...variables.map((pair) => pair.join("=")), ...program];
    const command = `cd -- ${shellQuote(cwd)} || exit 127; exec ${words.map(shellQuote).join(" ")}`;
    return `${Buffer.byteLength(command)}\n${command}`;
  },
});

const SYSTEM_CALLS =
  process.arch === "arm64"
    ? { prctl: 167, setns: 268, setgroups: 159, setresgid: 149, setresuid: 147, capset: 91 }
    : { prctl: 157, setns: 308, setgroups: 116, setresgid: 119, setresuid: 117, capset: 126 };
const [PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS] = [22, 24, 38];
const CAPABILITIES_V3 = 0x20080522;

const call = (name: keyof typeof SYSTEM_CALLS, ...args: unknown[]) =>
  `syscall(${SYSTEM_CALLS[name]}, ${args}) == 0 or die "Cannot confine the program: ${name}: $!\\n";`;

/** What `toOwnIds` and the mode's `drop` do, after the filter: from then on the agent could trace this process. */
function confine({ name, ownIds }: Mode): string[] {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  // Root keeps chown, dac_override and fowner.
  const kept = uid === 0 ? 0b1011 : 0;
  return [
    `my $filter = pack "(SCCL)*", ${VSOCK_FILTER.flat()};`,
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
    call("prctl", PR_SET_SECCOMP, 2, `pack("Sx6P", ${VSOCK_FILTER.length}, $filter)`),
    `${kept} >> $_ & 1 or syscall ${SYSTEM_CALLS.prctl}, ${PR_CAPBSET_DROP}, $_ for 0..63;`,
    ...(ownIds ? [`open IDS, "<", "${OWN_IDS}" or die "$!\\n";`, call("setns", "fileno IDS", 0)] : []),
    ...(name === "user namespace" ? [] : [call("setgroups", 0, 0)]),
    ...(name === "sudo" ? [call("setresgid", gid, gid, gid), call("setresuid", uid, uid, uid)] : []),
    call("capset", `my $version = pack("Lx4", ${CAPABILITIES_V3})`, `my $sets = pack("LLx16", ${kept}, ${kept})`),
  ];
}

const READ_AND_EXEC = String.raw`syswrite STDERR, "\0";
sub take { my $got = ""; sysread STDIN, $got, $_[0] - length $got, length $got or exit 1 while length $got < $_[0]; $got }
my ($cwd, $count, @words) = split /\0/, take(take(10)), -1;
chdir $cwd or warn("$cwd: $!\n"), exit 127;
%ENV = splice @words, 0, 2 * $count;
exec { $words[0] } @words;
my $code = $! == 2 ? 127 : 126; warn "$words[0]: $!\n"; exit $code`;

/**
 * setpriv can load a filter only from util-linux 2.40 on, while every Debian and Ubuntu has perl. It does the work of
 * setpriv, bash and env too, as one more program would slow every launch.
 */
const inPerl = (perl: string, mode: Mode): Trampoline => ({
  argv: [perl, "-f", "-e", [...confine(mode), READ_AND_EXEC].join("\n")],
  encode({ cwd, variables, argv }) {
    const command = [cwd, variables.length, ...variables.flat(), ...argv].join("\0");
    return `${String(Buffer.byteLength(command)).padStart(10)}${command}`;
  },
});

export function trampolineFor({ mode, walled }: Holder): Trampoline {
  const perl = systemProgram("perl");
  return walled && isAbsolute(perl) ? inPerl(perl, mode) : inBash(mode);
}
