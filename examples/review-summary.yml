# Write "@infer address this review" in a review's summary. The agent pushes the fixes, replies in each thread, and
# resolves those that it fixed.
name: Infer answers reviews

on:
  pull_request_review:
    types: [submitted]

permissions:
  contents: write
  issues: write
  pull-requests: write
  actions: read
  checks: read
  statuses: read

jobs:
  infer:
    if: contains(github.event.review.body, '@infer')
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency: infer-${{ github.event.review.id }}
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          max-cost-usd: 5
