name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0
      - run: .ci/run
        env:
          # A release has no base, and so runs everything.
          CI_BASE: ${{ github.ref_type == 'tag' && 'none' || github.event.pull_request.base.sha || github.event.before }}
