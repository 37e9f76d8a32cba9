# Anyone's new issue gets a label. The agent only reads, its spend is capped, and the schema limits what it can
# choose.
name: Triage

on:
  issues:
    types: [opened]

permissions:
  contents: read
  issues: write

jobs:
  infer:
    if: github.event.sender.type != 'Bot'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    concurrency:
      group: infer-triage-${{ github.event.issue.number }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: your-org/infer-action@main
        id: infer
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          direct-prompt: Decide what kind of issue this is, and say why in one sentence.
          allowed-associations: CONTRIBUTOR, FIRST_TIME_CONTRIBUTOR, FIRST_TIMER, NONE
          enable-git-operations: false
          allow-commands: false
          max-cost-usd: 0.25
          output-schema: |
            {
              "type": "object",
              "properties": { "label": { "enum": ["bug", "enhancement", "question"] } },
              "required": ["label"]
            }
      - if: steps.infer.outputs.status == 'success'
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUE: ${{ github.event.issue.html_url }}
          # The runner evaluates `env:` even when it skips the step, and fromJSON('') fails the job.
          LABEL: ${{ fromJSON(steps.infer.outputs.structured-output || '{}').label }}
        run: gh issue edit "$ISSUE" --add-label "$LABEL"
