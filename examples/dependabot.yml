# When a Dependabot update breaks CI, the agent adapts the code in the same pull request.
# Dependabot's own events get no secrets, so this waits for the end of CI. Dependabot stops rebasing a pull request once
# someone else has pushed to it.
name: Infer adapts to updates

on:
  workflow_run:
    workflows: [CI] # The `name:` of each workflow to watch.
    types: [completed]
    branches: ["dependabot/**"]

permissions:
  contents: write
  issues: write
  pull-requests: write
  actions: read
  checks: read
  statuses: read

jobs:
  infer:
    if: github.event.workflow_run.conclusion == 'failure'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency: infer-repair-${{ github.event.workflow_run.head_sha }}
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          repair-ci: all
          allowed-actors: dependabot
          direct-prompt: Adapt the code to the updated dependency, so that CI passes. Keep the new version.
          max-cost-usd: 3
