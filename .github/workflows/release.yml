name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - name: Name the version and the registry
        run: |
          echo "version=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - name: Build the archives
        run: make release VERSION="$version" FEATURE="$registry/bulkhead:$version"
      - name: Install the devcontainer CLI
        run: npm install --global --ignore-scripts @devcontainers/cli@0.91.0
      - name: Publish the feature
        run: make publish VERSION="$version" REGISTRY="$registry"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Publish the archives
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/release/*
        env:
          GH_TOKEN: ${{ github.token }}
