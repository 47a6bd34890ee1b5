name: CI

on:
  push:
    branches: [main]
  pull_request:

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

permissions: {}

jobs:
  test:
    name: Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.10", system: ubuntu-24.04}
          - {python: "3.13", system: ubuntu-latest}
    steps:
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses]
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7 # zizmor: ignore[unpinned-uses]
        with:
          python-version: ${{ matrix.python }}
      # As root, for apt and for the network namespace that the workflow tests run act in.
      # The variables are named one by one, as the sudo of Ubuntu 26.04 ignores a bare --preserve-env.
      - name: Lint and test
        run: |
          sudo git config --system --add safe.directory "$GITHUB_WORKSPACE"
          sudo -H env "PATH=$PATH" "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" bash .ci/run
