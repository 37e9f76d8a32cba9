# Works through up to ten open issues that a maintainer has labelled, three at a time. Each gets its own pull request.
name: Infer backlog

on:
  workflow_dispatch:
    inputs:
      label:
        description: The label of the issues to fix
        type: string
        default: good first issue

permissions: {}

jobs:
  list:
    if: inputs.label != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      issues: read
    outputs:
      issues: ${{ steps.list.outputs.issues }}
    steps:
      - id: list
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          LABEL: ${{ inputs.label }}
        run: echo "issues=$(gh issue list --label "$LABEL" --limit 10 --json number --jq 'map(.number)')" >> "$GITHUB_OUTPUT"

  infer:
    needs: list
    if: needs.list.outputs.issues != '[]'
    strategy:
      fail-fast: false
      max-parallel: 3
      matrix:
        issue: ${{ fromJSON(needs.list.outputs.issues) }}
    permissions:
      contents: write
      issues: write
      pull-requests: write
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency:
      group: infer-${{ matrix.issue }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          direct-prompt: Fix issue ${{ matrix.issue }}. Read it with `gh issue view`.
          target-issue: ${{ matrix.issue }}
          max-cost-usd: 3
