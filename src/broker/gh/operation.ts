// Reading a GraphQL request. What goes on is printed from what was parsed, so GitHub cannot read it another way.
import { type FieldNode, Kind, type OperationDefinitionNode, parse, print, valueFromASTUntyped, visit } from "graphql";
import { Refused, type WriteFields } from "./writes.js";

export interface GraphqlBody {
  query: string;
  variables: WriteFields;
  operationName?: string;
}

export interface Mutation {
  name: string;
  /** Its key in the reply. */
  alias: string;
  input: WriteFields;
  /** Those of the fields that the request asks for. gh fails on a reply that has any other. */
  selected(fields: WriteFields): WriteFields;
  /** The same request with another input. */
  withInput(input: WriteFields): GraphqlBody;
}

type Operation = { read: GraphqlBody } | { mutation: Mutation };

const MOST_TOKENS = 50_000;

function mutationOf(field: FieldNode, variables: WriteFields, fragments: string[]): Mutation {
  const name = field.name.value;
  const alias = field.alias?.value ?? name;
  const [argument, ...others] = field.arguments ?? [];
  const input = argument?.name.value === "input" && valueFromASTUntyped(argument.value, variables);
  if (!input || typeof input !== "object" || others.length > 0 || !field.selectionSet || field.directives?.length) {
    throw new Refused(`Write ${name} with one \`input\`, a selection and no directive.`);
  }
  const type = `${name[0]?.toUpperCase()}${name.slice(1)}Input!`;
  const query = `mutation($input: ${type}) { ${alias}: ${name}(input: $input) ${print(field.selectionSet)} }`;
  const asked = field.selectionSet.selections.flatMap((one) => (one.kind === Kind.FIELD ? one : []));
  return {
    name,
    selected: (fields) =>
      Object.fromEntries(asked.map((one) => [(one.alias ?? one.name).value, fields[one.name.value] ?? null])),
    alias,
    input: input as WriteFields,
    withInput: (given) => ({ query: [query, ...fragments].join("\n"), variables: { input: given } }),
  };
}

function withDefaults(operation: OperationDefinitionNode, variables: WriteFields): WriteFields {
  const defaults = (operation.variableDefinitions ?? []).flatMap(({ variable, defaultValue }) =>
    defaultValue ? [[variable.name.value, valueFromASTUntyped(defaultValue)]] : [],
  );
  return { ...Object.fromEntries(defaults), ...variables };
}

export function readOperation({ query, variables: given, operationName }: WriteFields): Operation {
  const document = parse(String(query), { maxTokens: MOST_TOKENS });
  visit(document, {
    Field({ name }) {
      if (name.value === "tempCloneToken") throw new Refused("tempCloneToken is a credential.");
    },
  });
  const variables = (typeof given === "string" ? JSON.parse(given) : given) ?? {};
  const operations = document.definitions.filter((definition) => definition.kind === Kind.OPERATION_DEFINITION);
  if (operations.every(({ operation }) => operation === "query")) {
    return { read: { query: print(document), variables, operationName: operationName as string | undefined } };
  }
  const [only, ...others] = operations;
  const [field, ...more] = only?.selectionSet.selections ?? [];
  if (only?.operation !== "mutation" || field?.kind !== Kind.FIELD || others.length + more.length > 0) {
    throw new Refused("Send one mutation at a time, with its field written out.");
  }
  const fragments = document.definitions.filter(({ kind }) => kind === Kind.FRAGMENT_DEFINITION).map(print);
  return { mutation: mutationOf(field, withDefaults(only, variables), fragments) };
}
