// Hundreds of Node processes each live for about a second. These options save their CPU, and change no behaviour.
import { join } from "node:path";
import { inject } from "vitest";

/** Code that is optimised in so short a life costs more to compile than it saves. */
export const NO_OPTIMISERS = [
  "--no-opt",
  "--no-maglev",
  "--no-sparkplug",
  "--liftoff-only",
  "--min-semi-space-size=16",
];

/** Not NODE_COMPILE_CACHE, which the action would pass on to the agent. Node 20 has no such cache. */
export function compileCache() {
  const folder = JSON.stringify(join(inject("scratch"), "compiled"));
  const script = `import module from "node:module"; module.enableCompileCache?.(${folder})`;
  return `--import=data:text/javascript,${encodeURIComponent(script)}`;
}
