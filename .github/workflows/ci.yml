name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # make compat builds each release from its commit
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/bulkhead/images
            ~/.cache/bulkhead/releases
            ~/.cache/bulkhead/tools
          key: rig-${{ hashFiles('Makefile', 'images/test/**', 'test/**') }}
          restore-keys: rig-
      - name: Run every check
        run: sudo env "PATH=$PATH" "HOME=$HOME" .ci/run
      - name: Let the runner save the caches
        if: always()
        run: sudo chown -R "$USER" ~/.cache ~/go
