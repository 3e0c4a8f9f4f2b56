#!/bin/sh
# Builds the release into $1/first, and into $1/second as another person would. tests/e2e/archive then tries them.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1"
top=$(cd "$1" && pwd -P)
make -C "$checkout" --no-print-directory dist ARGS="--out '$top/first'"

umask 077
mkdir "$top/other checkout" "$top/home" "$top/tmp"
cd "$top/other checkout"
git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -cf - | tar --touch --no-same-permissions -xf -
git init --quiet
git add --all
echo 'secret = 1' >src/gcefleet/stray.py
HOME=$top/home TMPDIR=$top/tmp TZ=Asia/Tokyo LC_ALL=C PIP_REQUIRE_VIRTUALENV=1 PIP_USER=1 PYTHONPATH=$PWD/src \
    "$checkout/.venv/bin/python" -m dev.dist --out "$top/second"
