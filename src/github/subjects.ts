import type { Octokit } from "@octokit/rest";
import type { Job } from "../config/job.js";

const QUERY = `query Subjects($owner: String!, $repo: String!, $commit: GitObjectID!, $most: Int!) {
  repository(owner: $owner, name: $repo) {
    object(oid: $commit) { ... on Commit { history(first: $most) { nodes { messageHeadline } } } }
  }
}`;

interface SubjectsReply {
  repository: { object: { history: { nodes: { messageHeadline: string }[] } } };
}

/** The subjects of a commit and of those before it, newest first. */
export async function fetchSubjects(github: Octokit, job: Job, commit: string, most: number): Promise<string[]> {
  const { repository } = await github.graphql<SubjectsReply>(QUERY, {
    ...job.repo,
    commit,
    most,
    request: { attempts: 1 },
  });
  return repository.object.history.nodes.map(({ messageHeadline }) => messageHeadline);
}
