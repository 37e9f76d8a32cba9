# Each push to a pull request gets a review of what is new, with comments on the lines.
name: Infer review

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]

permissions:
  contents: read # With `write`, the action also resolves its own threads once they are fixed.
  pull-requests: write
  # In a private repository, the agent's `gh pr view` needs these.
  actions: read
  checks: read
  statuses: read

jobs:
  infer:
    if: ${{ !github.event.pull_request.draft && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    concurrency:
      group: infer-review-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          review-inline: true
          max-cost-usd: 2
