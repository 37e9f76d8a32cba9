# When CI fails on a pull request that the agent opened, the agent repairs it, up to three times in a row.
name: Infer repairs CI

on:
  workflow_run:
    workflows: [CI] # The `name:` of each workflow to watch.
    types: [completed]

permissions:
  contents: write
  issues: write
  pull-requests: write
  actions: read
  checks: read
  statuses: read

jobs:
  infer:
    if: github.event.workflow_run.conclusion == 'failure' && github.event.workflow_run.pull_requests[0]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency: infer-repair-${{ github.event.workflow_run.head_sha }}
    steps:
      # The default branch. The action fetches the pull request itself.
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          repair-ci: own # `all` also repairs the pull requests of people with write access.
          max-cost-usd: 3
