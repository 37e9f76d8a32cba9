export interface Pattern {
  source: string;
  /** Whether it matches the whole text. */
  matches(text: string): boolean;
}

/** Go's syntax and its linear time, as the CLI has them. Throws on a bad expression. */
export async function compilePattern(source: string): Promise<Pattern> {
  const { RE2JS } = await import("re2js");
  const compiled = RE2JS.compile(source, RE2JS.DOTALL);
  return { source, matches: (text) => compiled.matches(text) };
}
