// A network namespace does not confine vsock, over which a virtual machine talks to its host. A seccomp filter does.

const AF_VSOCK = 40;
const [ENOSYS, EAFNOSUPPORT] = [38, 97];
/** As seccomp names them. A 64-bit kernel also takes the calls of its 32-bit relative. */
const [X64, X86, ARM64, ARM] = [0xc000003e, 0x40000003, 0xc00000b7, 0x40000028];
/** x32's calls are x64's with this bit set. */
const X32 = 0x40000000;

type Refusal = [error: number, abi: number | undefined, call: number, firstArgument?: number];

const REFUSALS: Refusal[] = [
  // socket
  [EAFNOSUPPORT, X64, 41, AF_VSOCK],
  [EAFNOSUPPORT, X64, X32 + 41, AF_VSOCK],
  [EAFNOSUPPORT, X86, 359, AF_VSOCK],
  [EAFNOSUPPORT, ARM64, 198, AF_VSOCK],
  [EAFNOSUPPORT, ARM, 281, AF_VSOCK],
  // socketcall(SYS_SOCKET) and io_uring_setup, since a filter cannot see which family they are asked for.
  [ENOSYS, X86, 102, 1],
  [ENOSYS, undefined, 425],
  [ENOSYS, X64, X32 + 425],
];

/** Classic BPF instructions: code, jump if true, jump if false, operand. */
const load = (offset: number) => [0x20, 0, 0, offset];
const skipUnless = (value: number, count: number) => [0x15, 0, count, value];
const refuse = (error: number) => [0x06, 0, 0, 0x50000 + error];
const ALLOW = [0x06, 0, 0, 0x7fff0000];

function instructionsFor([error, abi, call, firstArgument]: Refusal): number[][] {
  const when = (offset: number, value: number | undefined, then: number[][]) =>
    value === undefined ? then : [load(offset), skipUnless(value, then.length), ...then];
  // The offsets are those of struct seccomp_data.
  return when(4, abi, when(0, call, when(16, firstArgument, [refuse(error)])));
}

export const VSOCK_FILTER = [...REFUSALS.flatMap(instructionsFor), ALLOW];
