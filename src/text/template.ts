// `${{ … }}` is workflow syntax, which a prompt may want to quote.
const VARIABLE = /(?<!\$)\{\{\s*(\w+)\s*\}\}/g;

export function templateVariables(template: string): string[] {
  return [...template.matchAll(VARIABLE)].map(([, name = ""]) => name);
}

/** One pass, so that a value which holds `{{name}}` stays as it is. */
export function fillTemplate(template: string, values: Record<string, string | number>): string {
  return template.replace(VARIABLE, (_, name: string) => String(values[name] ?? ""));
}
