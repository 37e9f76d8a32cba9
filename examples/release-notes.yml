# A new tag gets a draft release with notes. `bash-allow-append` names the one `gh` write that the agent may make.
name: Release notes

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  infer:
    if: ${{ !github.event.repository.fork }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    concurrency:
      group: infer-notes-${{ github.ref }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: your-org/infer-action@main
        with:
          model: anthropic/claude-opus-4-8
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          direct-prompt: |
            Write release notes for users from the commits between the previous tag and ${{ github.ref_name }}.
            Save them with `gh release create ${{ github.ref_name }} --draft --notes "…"`.
          bash-allow-append: gh release create
          enable-git-operations: false
          max-cost-usd: 1
