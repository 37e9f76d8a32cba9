# A dry run of this checkout's action. It needs no key, and writes nothing to GitHub.
#   act issues -W examples/local/issue.yml -e examples/local/issue.json
name: Dry run, issue

on:
  issues:
    types: [opened]

permissions:
  contents: read

jobs:
  infer:
    if: contains(github.event.issue.body, '@infer')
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
