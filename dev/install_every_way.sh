#!/bin/sh
# Builds gcefleet and installs it as users do, each way with a home of its own below the folder $1.
# Each installer, source and Python appears at least once. tests/e2e/adoption/test_packages.py then tries them.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$1"
cd "$1"
top=$(pwd -P)
unset XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME XDG_BIN_HOME PIPX_HOME PIPX_BIN_DIR UV_TOOL_DIR UV_TOOL_BIN_DIR
export UV_PYTHON_DOWNLOADS=never UV_CACHE_DIR="$top/uv-cache" PIP_CACHE_DIR="$top/pip-cache"

"$checkout/.venv/bin/python" -m venv installers
installers/bin/pip install --quiet pipx uv
uv=$top/installers/bin/uv
pipx=$top/installers/bin/pipx
if command -v pyenv >/dev/null; then
    for folder in "$(pyenv root)"/versions/3.1*/bin; do PATH=$folder:$PATH; done
fi
python311=$("$uv" python find --system 3.11)
python312=$("$uv" python find --system 3.12)
python313=$("$uv" python find --system 3.13)

"$uv" build --quiet --python "$python311" --out-dir dist "$checkout"  # The wheel is made from the sdist.
wheel=$(echo "$top"/dist/*.whl)
url=git+file://$checkout  # What is committed.

mkdir uv-git-3.13 uvx-wheel-3.13 pip-wheel-3.12 pipx-git-3.11 pipx-run
HOME=$top/uv-git-3.13 "$uv" tool install --quiet --python "$python313" "$url"
HOME=$top/uvx-wheel-3.13 "$uv" tool run --quiet --python "$python313" --from "$wheel" gcefleet install >uvx.log 2>&1
"$python312" -m venv pip-wheel-3.12/.local
pip-wheel-3.12/.local/bin/pip install --quiet "$wheel"
HOME=$top/pipx-git-3.11 "$pipx" install --quiet --python "$python311" "$url"
HOME=$top/pipx-run "$pipx" run --python "$python311" --spec "$wheel" gcefleet install >pipx-run.log 2>&1
