name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", target: test }
          - { python: "3.13", target: test }
          - { python: "3.11", target: test-lowest }
          - { python: "3.13", target: test-deploy }
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The upgrade test builds the first release.
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }}
