import { count } from "./format.js";

/** As many whole lines as fit in `most` characters, then how many did not. */
export function linesWithin(lines: string[], most: number): string {
  let size = 0;
  const fitting = lines.filter((line) => {
    size += line.length + 1;
    return size <= most;
  });
  const left = lines.length - fitting.length;
  return [...fitting, ...(left > 0 ? [`… and ${count(left)} more`] : [])].join("\n");
}
