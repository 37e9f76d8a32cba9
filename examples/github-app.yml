# As a GitHub App, the agent's pull requests start your other workflows, and its commits show as Verified.
name: Infer, as an App

on:
  issues:
    types: [opened, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]

# The App does the work. The workflow's own token checks out, and says so if the App cannot log in.
permissions:
  contents: read
  issues: write
  pull-requests: write

jobs:
  infer:
    if: contains(github.event.comment.body || format('{0} {1}', github.event.issue.title, github.event.issue.body), '@infer')
    runs-on: ubuntu-24.04
    timeout-minutes: 120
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
          github-app-client-id: ${{ vars.INFER_APP_CLIENT_ID }}
          github-app-private-key: ${{ secrets.INFER_APP_PRIVATE_KEY }}
          sign-commits: true
          max-cost-usd: 5
