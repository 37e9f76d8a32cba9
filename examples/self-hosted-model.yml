# The model is a llama.cpp server on your own network, so no code goes to a provider.
name: Infer, on our own model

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
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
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
          model: llamacpp/qwen3-coder
          llamacpp-api-url: ${{ vars.LLAMACPP_URL }}
          context-window: 32768
          max-total-tokens: 2000000
