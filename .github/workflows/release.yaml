# Publishes the archives, the wheels and their checksums as a GitHub release, for a tag such as v0.2.0.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, command: run}
          # No control plane is pinned for these two, so their binaries only load the built-in suites.
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, command: check}
          - {runner: macos-15, target: aarch64-apple-darwin, command: check}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: 1.95.0
      TARGET: ${{ matrix.target }}
      COMMAND: ${{ matrix.command }}
    steps:
      - uses: actions/checkout@v4

      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          pipx install maturin==1.12.6

      - name: Install musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -q
          sudo apt-get install -y -q musl-tools
          echo TARGET_CC=musl-gcc >> "$GITHUB_ENV"

      - name: Check that the tag names this version
        run: test "v$(cargo pkgid --locked seaworthy-cli | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"

      - run: ci/release.sh dist "$TARGET"

      - run: ci/release-check.sh dist "$COMMAND" webhook-readiness

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true

      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
