name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

# One at a time, so that a second run sees the release that the first made.
concurrency: release

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      build: ${{ steps.plan.outputs.build }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # With the tags.
          persist-credentials: false
      - id: plan
        run: PYTHONPATH=. python3 packaging/release.py plan >> "$GITHUB_OUTPUT"
        env:
          GH_TOKEN: ${{ github.token }}

  build:
    needs: plan
    if: needs.plan.outputs.build == 'true'
    strategy:
      matrix:
        os: [macos-15, macos-15-intel, ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        run: make test-dist
        env:
          MACOSX_DEPLOYMENT_TARGET: "11.0"
      # An executable needs the glibc that it was built on, or a later one: 2.28 here.
      - if: runner.os == 'Linux'
        run: >-
          docker run --rm --init --volume "$PWD:/src" --workdir /src almalinux:8
          sh -c 'dnf install --assumeyes binutils gcc make procps-ng python3.12
          && make test-dist PYTHON=python3.12'
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.os }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: PYTHONPATH=. python3 packaging/release.py publish
        env:
          GH_TOKEN: ${{ github.token }}
