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
  # The runner's image has Chromium, which the tests of atollctl ui need.
  local:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - make test-e2e
          # A few tests by the route that kind's clusters take.
          - make test-e2e-kubeconfig RUN='TestExamples|TestNamespaces/RebuiltMember/Push|TestNamespaces/Copies/Pull|TestRestartIsNotHeldUp|TestStatusDescribes'
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test builds the commit of the last release.
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          cache-dependency-path: "**/go.sum"
      # etcd and Kubernetes for the local fleet, which are otherwise built from source.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/atoll
          key: programs-${{ runner.os }}-${{ hashFiles('test/tools/etcd/go.sum', 'test/tools/kubernetes/go.sum') }}
      - run: ${{ matrix.command }}

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
          cache-dependency-path: "**/go.sum"
      - name: Allow enough file watches for four clusters
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=1048576
      - run: make e2e-kind
        env:
          ATOLL_KIND_LOGS: ${{ runner.temp }}/kind-logs
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: kind-logs
          path: ${{ runner.temp }}/kind-logs
