import * as gql from "graphql";
import { addComment, createPull, editBody, editIssue, mergePull, setDraft } from "./changes.js";
import { graph, notFound } from "./graph.js";
import { forbidden, Refusal } from "./records.js";
import type { State } from "./state.js";
import { json, type LoggedRequest } from "./traffic.js";

let schema: gql.GraphQLSchema;

/** Builds GitHub's schema on the first call. */
export async function githubSchema() {
  const introspection = (await import("@octokit/graphql-schema")).schema.json;
  schema ??= gql.buildClientSchema(introspection as gql.IntrospectionQuery, { assumeValid: true });
  return schema;
}

function mutations(state: State, node) {
  const author = state.settings.viewer;
  const withId = <T extends { nodeId: string }>(records: T[], id: string) =>
    records.find((record) => record.nodeId === id) ?? notFound(`a node with the global id of '${id}'`);
  const onPull = (change) => (input) => {
    change(withId(state.pulls, input.pullRequestId), input);
    return { pullRequest: node({ id: input.pullRequestId }) };
  };
  const resolve = (isResolved: boolean) => (input) => {
    if (!state.settings.canResolveThreads) throw forbidden();
    withId(state.threads, input.threadId).isResolved = isResolved;
    return { thread: node({ id: input.threadId }) };
  };
  const all = {
    markPullRequestReadyForReview: onPull((pull) => setDraft(state, pull, false)),
    convertPullRequestToDraft: onPull((pull) => setDraft(state, pull, true)),
    updatePullRequest: onPull((pull, input) => {
      editIssue(state, pull, input, author);
      Object.assign(pull, { base: input.baseRefName ?? pull.base, state: input.state?.toLowerCase() ?? pull.state });
    }),
    mergePullRequest: onPull((pull, input) => mergePull(state, pull, input.mergeMethod === "SQUASH")),
    createPullRequest: (input) => {
      const pull = createPull(state, { ...input, head: input.headRefName, base: input.baseRefName });
      return { pullRequest: node({ id: pull.nodeId }) };
    },
    addComment: ({ subjectId, body }) => {
      const comment = addComment(state, withId([...state.issues, ...state.pulls], subjectId).number, body, { author });
      return { commentEdge: { node: node({ id: comment.nodeId }) }, subject: node({ id: subjectId }) };
    },
    updateIssueComment: ({ id, body }) => {
      editBody(state, withId(state.issueComments, id), body, author);
      return { issueComment: node({ id }) };
    },
    updatePullRequestReviewComment: ({ pullRequestReviewCommentId: id, body }) => {
      const comments = state.threads.flatMap((each) => each.comments);
      editBody(state, withId(comments, id), body, author);
      return { pullRequestReviewComment: node({ id }) };
    },
    minimizeComment: ({ subjectId }) => {
      const comments = [...state.issueComments, ...state.reviews, ...state.threads.flatMap((each) => each.comments)];
      withId(comments, subjectId).isMinimized = true;
      return { minimizedComment: node({ id: subjectId }) };
    },
    resolveReviewThread: resolve(true),
    unresolveReviewThread: resolve(false),
  };
  const guarded = (mutate) => (args) => {
    if (state.settings.readOnly) throw forbidden();
    return { clientMutationId: null, ...mutate(args.input) };
  };
  return Object.fromEntries(Object.entries(all).map(([name, mutate]) => [name, guarded(mutate)]));
}

function connection(items: unknown[], { first, last, before, after }, field: string) {
  const size = first ?? last;
  if (size > 100)
    throw new Error(`Requesting ${size} records on the \`${field}\` connection exceeds the limit of 100.`);
  let start = after ? Number(atob(after)) + 1 : 0;
  let end = before ? Number(atob(before)) : items.length;
  if (first != null) end = Math.min(end, start + first);
  if (last != null) start = Math.max(start, end - last);
  const edges = items.slice(start, end).map((node, index) => ({ node, cursor: btoa(String(start + index)) }));
  const page = () => {
    if (size != null) return edges;
    throw new Error(`You must provide a \`first\` or \`last\` value to properly paginate the \`${field}\` connection.`);
  };
  return {
    totalCount: items.length,
    edges: page,
    nodes: () => page().map((edge) => edge.node),
    pageInfo: {
      hasPreviousPage: start > 0,
      hasNextPage: end < items.length,
      startCursor: edges[0]?.cursor ?? null,
      endCursor: edges.at(-1)?.cursor ?? null,
    },
  };
}

const NEUTRAL = { Int: 0, Float: 0, Boolean: false, DateTime: "2020-01-01T00:00:00Z" };

/** For fields that the stand-in does not model, of which `gh` asks for many. */
function neutral(type: gql.GraphQLOutputType) {
  const inner = gql.getNullableType(type);
  if (gql.isListType(inner) || String(inner).endsWith("Connection")) return [];
  if (inner === type) return null;
  if (gql.isEnumType(inner)) return inner.getValues()[0]?.value;
  return gql.isScalarType(inner) ? (NEUTRAL[inner.name] ?? "") : {};
}

const ERROR_TYPES = { 403: "FORBIDDEN", 404: "NOT_FOUND" };

export async function answerGraphql(state: State, request: LoggedRequest, validate: boolean) {
  const schema = await githubSchema();
  const fieldResolver = (source, args, _context, { fieldName, parentType, returnType }: gql.GraphQLResolveInfo) => {
    const modelled = fieldName in source;
    if (!modelled && parentType.name === "Mutation") throw new Error(`The stand-in has no mutation ${fieldName}.`);
    if (!modelled) state.unmodelled.add(`${parentType.name}.${fieldName}`);
    const field = modelled ? source[fieldName] : neutral(returnType);
    const value = typeof field === "function" ? field(args) : field;
    const isConnection = gql.getNamedType(returnType).name.endsWith("Connection") && Array.isArray(value);
    return isConnection ? connection(value, args, fieldName) : value;
  };

  /** An error that is not one of GitHub's refusals is a mistake in the query or in the stand-in. */
  const shown = (error: gql.GraphQLError) => {
    const refusal = error.originalError;
    if (refusal instanceof Refusal) {
      const { message = refusal.message } = (refusal.errors?.[0] ?? {}) as { message?: string };
      return { ...error.toJSON(), type: ERROR_TYPES[refusal.status] ?? "UNPROCESSABLE", message };
    }
    state.violations.push(`GraphQL: ${error.message}`);
    return error.toJSON();
  };

  let document: gql.DocumentNode;
  try {
    document = gql.parse(request.body?.query ?? "");
  } catch (error) {
    return json(200, { errors: [shown(error)] });
  }
  // GitHub lets fragments on different types select one name with different enums, and `gh` relies on it.
  const rules = gql.specifiedRules.filter((rule) => rule !== gql.OverlappingFieldsCanBeMergedRule);
  const mistakes = validate ? gql.validate(schema, document, rules) : [];
  if (mistakes.length) return json(200, { errors: mistakes.map(shown) });

  const root = graph(state);
  const { data, errors } = gql.executeSync({
    schema,
    document,
    rootValue: { ...root, ...mutations(state, root.node) },
    variableValues: request.body.variables,
    operationName: request.body.operationName,
    fieldResolver,
  });
  return json(200, { data, errors: errors?.map(shown) });
}
