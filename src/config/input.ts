import type { Parser } from "./parsers.js";

export interface Input<T> {
  parse: Parser<T>;
  default: string;
  description: string;
  secret?: boolean;
  /** A variable of the step that stands in when the input is empty. */
  variable?: string;
}

export function input<T>(parse: Parser<T>, fallback: string, description: string): Input<T> {
  return { parse, default: fallback, description };
}

export function secret<T>(parse: Parser<T>, fallback: string, description: string): Input<T> {
  return { ...input(parse, fallback, description), secret: true };
}
