# Each job is one script in ci/, which installs what it needs. .ci/run calls the same scripts.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: tests, script: ci/test}
          - {name: newer-verbs, script: ci/test-newer-verbs}
          - {name: sanitizers, script: ci/sanitize}
          - {name: fuzzers, script: ci/fuzz}
          - {name: linters, script: ci/lint}
          - {name: guest, script: ci/test-guest --rxe --siw}
          - {name: differential, script: ci/test-differential}
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # Tests wait for processes to vanish, so orphans must be reaped.
      options: --init
    timeout-minutes: 90
    env:
      FAUXBAND_CACHE: /var/cache/fauxband
    steps:
      - name: Install what the actions below need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git zstd
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The scripts get Bazel, buildifier and actionlint through it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            /var/cache/fauxband/disk
            /var/cache/fauxband/guest
            /var/cache/fauxband/tidy
          key: ${{ matrix.name }}-${{ github.sha }}
          restore-keys: ${{ matrix.name }}-
      - run: ${{ matrix.script }}

  # Not in a container, which could not mount the overlay.
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ci/test-package
      - run: ci/package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./
      - run: make -C examples/dat check
