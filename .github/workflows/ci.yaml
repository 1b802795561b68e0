name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
jobs:
  test:
    # The commands of .ci/run. This runner has cgroup v2, so a simulated node stands in for the kubelet.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix: {kubernetes: [1.33.4, 1.34.3]}
    env:
      SANDBOX_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}  # the upgrade test runs an earlier release
    - uses: actions/setup-python@v5
      with: {python-version: "3.11"}
    - run: make lint
    - run: make test
