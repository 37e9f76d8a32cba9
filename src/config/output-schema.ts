import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";

/** Returns a function that says what is wrong with a value. Throws if the text is no JSON Schema. */
export function compileSchema(text: string): (value: unknown) => string | undefined {
  // YAML reads JSON too, with the comments and trailing commas that people leave in it.
  const { $schema = "", ...schema } = parse(text, { logLevel: "error" });
  if ("0" in schema || Object.keys(schema).length === 0) {
    throw new Error('It must be an object, such as {"type": "object"}.');
  }
  const options = { allErrors: true, strict: false, validateFormats: false };
  const ajv = /draft-0\d/.test($schema) ? new Ajv(options) : new Ajv2020(options);
  const validate = ajv.compile(schema);
  return (value) => (validate(value) ? undefined : ajv.errorsText(validate.errors?.slice(0, 10)));
}
