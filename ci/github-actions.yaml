# Copy to .github/workflows/e2e.yaml in the project that you test. Set the repository variables
# SEAWORTHY_GIT and SEAWORTHY_REV to Seaworthy's address and a commit of it.
name: e2e

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  SEAWORTHY_GIT: ${{ vars.SEAWORTHY_GIT }}
  SEAWORTHY_REV: ${{ vars.SEAWORTHY_REV }}

jobs:
  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.32", "1.34"]
    steps:
      - uses: actions/checkout@v4

      - name: Allow the user namespaces in which pods run
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - id: cache
        uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/bin/seaworthy
            ~/.cache/seaworthy
          key: seaworthy-${{ env.SEAWORTHY_REV }}-${{ matrix.kubernetes }}

      - name: Install Seaworthy
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --git "$SEAWORTHY_GIT" --rev "$SEAWORTHY_REV" seaworthy-cli

      - name: Build the operator
        run: make build # whatever makes the programs that e2e/system.yaml names

      - name: Run the suite
        run: seaworthy run e2e --kubernetes "${{ matrix.kubernetes }}" --json report.json

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.kubernetes }}
          path: report.json
