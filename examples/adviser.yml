# The agent reads the code and answers. It cannot change a file, and the token cannot push.
name: Infer adviser

on:
  issues:
    types: [opened, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]

permissions:
  contents: read
  issues: write
  pull-requests: write
  # These let the agent read failing checks and their logs.
  actions: read
  checks: read
  statuses: read

jobs:
  infer:
    if: contains(github.event.comment.body || format('{0} {1}', github.event.issue.title, github.event.issue.body), '@infer')
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    concurrency:
      # By request, not by issue: GitHub keeps only one waiting job in a group, and drops the others.
      group: infer-${{ github.event.comment.id || github.event.issue.id }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          enable-git-operations: false
          max-turns: 40
