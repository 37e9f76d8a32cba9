import picomatch from "picomatch";

/** A folder's name stands for all that is in it, and a pattern such as `*.pem` counts in any folder. */
export function pathMatcher(globs: string[]): (path: string) => boolean {
  const anywhere = globs.map((glob) => (/^\*[^/]*$/.test(glob) ? `**/${glob}` : glob));
  const all = anywhere.flatMap((glob) => [glob, `${glob.replace(/\/$/, "")}/**`]);
  const matches = picomatch(all, { dot: true, nonegate: true });
  return (path) => matches(path);
}
