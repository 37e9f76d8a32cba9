# The pull request stays a draft until `npm test` passes. The agent gets the failures to fix.
name: Infer, verified

on:
  issues:
    types: [opened, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]

permissions:
  contents: write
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
    timeout-minutes: 45
    concurrency:
      # By request, not by issue: GitHub keeps only one waiting job in a group, and drops the others.
      group: infer-${{ github.event.comment.id || github.event.issue.id }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7.0.0
        with:
          node-version: 24
      - run: npm ci
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          verify-command: npm test
          verify-attempts: 3
          max-cost-usd: 5
          max-minutes: 40
