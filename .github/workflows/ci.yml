# Each job is one script in ci/, which installs what it needs. .ci/run calls the same scripts.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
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
          - {name: toolchains, script: ci/test-toolchains}
          - {name: module, script: ci/test-module}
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
    env:
      FAUXBAND_TARBALL: portable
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

  # Not in a container, which could make no namespaces.
  recipes:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo ci/test-fresh-machine --run 'ci/test-recipes --quick'

  # The action downloads this release's tarball.
  release:
    if: github.ref_type == 'tag'
    needs: [check, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        # The file is missing if the tag is not that of this version.
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See docs/upgrading.md." \
            "fauxband-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./
      - run: make -C examples/dat check
