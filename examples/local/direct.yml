# A dry run of this checkout's action. It needs no key, and writes nothing to GitHub.
#   act workflow_dispatch -W examples/local/direct.yml --input prompt="Tidy the README"
name: Dry run, direct

on:
  workflow_dispatch:
    inputs:
      prompt:
        description: What should the agent do?
        type: string
        required: true

permissions:
  contents: read

jobs:
  infer:
    if: inputs.prompt != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    concurrency:
      group: infer-dry-run
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        with:
          model: anthropic/claude-opus-4-8
          dry-run: true
          mock-agent-scenario: happy
          direct-prompt: ${{ inputs.prompt }}
