# Checked with actionlint, but never yet run on GitHub.
name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install "cibuildwheel>=4.4,<5"
      - run: cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build # builds a wheel from the sdist too, which shows that it is whole
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  linux-wheelhouses:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    strategy:
      matrix:
        arch: [x86_64, aarch64]
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update && apt-get install -y g++-aarch64-linux-gnu
      - run: wheels/wheelhouse.sh ${{ matrix.arch }} 3.11 3.12 3.13
      - run: tar -czf wheelhouse-linux-${{ matrix.arch }}.tar.gz -C dist wheelhouse-${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheelhouse-linux-${{ matrix.arch }}
          path: wheelhouse-*.tar.gz

  desktop-wheelhouses:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    strategy:
      matrix:
        include:
          - { os: macos-15, name: macos-arm64 }
          - { os: macos-15-intel, name: macos-x86_64 }
          - { os: windows-2025, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    env:
      CMAKE_ARGS: -DGGML_NATIVE=OFF
      CMAKE_TOOLCHAIN_FILE: ${{ github.workspace }}/lean.cmake
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip wheel -w wheelhouse-${{ matrix.name }} ".[server]"
      - run: tar -czf wheelhouse-${{ matrix.name }}.tar.gz wheelhouse-${{ matrix.name }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheelhouse-${{ matrix.name }}
          path: wheelhouse-*.tar.gz

  release:
    if: github.ref_type == 'tag'
    needs: [checks, wheels, sdist, linux-wheelhouses, desktop-wheelhouses]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "" ./*
        env:
          GH_TOKEN: ${{ github.token }}
