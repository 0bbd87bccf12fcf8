name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes fish jq libfaketime mandoc restic zsh
          echo REQUIRE_TOOLS=1 >> "$GITHUB_ENV"
      - run: make test
      - if: matrix.python == '3.11'
        run: make test-lowest
      - run: make test-dist

  service:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # A runner has no login session, which is what starts a user's manager.
      - if: runner.os == 'Linux'
        run: |
          sudo loginctl enable-linger "$USER"
          sudo systemctl start "user@$UID.service"
          echo "XDG_RUNTIME_DIR=/run/user/$UID" >> "$GITHUB_ENV"
      - run: make test-service
      - run: make dist
      - run: make test-service
        env:
          BOSS_SCHED_EXECUTABLE: ${{ github.workspace }}/build/boss-sched

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint cross-compile
      - run: make lint-workflows ACTIONLINT='go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12'
