# Type a task in the Actions tab. The result is in the job summary, and a change gets a pull request.
name: Infer, by hand

on:
  workflow_dispatch:
    inputs:
      prompt:
        description: What should the agent do?
        type: string
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  infer:
    if: inputs.prompt != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency:
      group: infer-${{ github.run_id }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          direct-prompt: ${{ inputs.prompt }}
          max-cost-usd: 5
