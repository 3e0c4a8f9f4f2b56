#!/bin/sh
# Puts the programs that PATH lacks into .tools/, from conda-forge.
#   fetch_tools.sh demo   Terraform or OpenTofu. Fails if neither can be had.
#   fetch_tools.sh test   Both, a recent Terraform, and the official provider. The tests report what cannot be had.
#   fetch_tools.sh bench  One of them, and the newest official provider. The benchmarks report what cannot be had.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.tools/terraform/bin:$PWD/.tools/tofu/bin:$PATH"

# Whether the CLI is there, at version 1.11 or later.
usable() {
    CHECKPOINT_DISABLE=1 "$1" version 2>/dev/null | grep -Eq '^(Terraform|OpenTofu) v(1\.(1[1-9]|[2-9][0-9])|[2-9])\.'
}

# fetch FOLDER PACKAGE. Each has its own folder, so that one that this platform lacks does not stop the others.
fetch() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    echo "Fetching $2 from conda-forge into .tools/$1"
    rm -rf ".tools/$1"
    "$conda" create --yes --quiet --no-deps --override-channels --channel conda-forge --prefix "$PWD/.tools/$1" "$2" \
        >/dev/null
}

fetch_tofu() { fetch tofu opentofu=1.11.5; }

ensure_official() {
    [ -d ".tools/google-$1/plugins" ] || fetch "google-$1" "terraform-provider-google=$1" ||
        echo "Could not get the official provider $1." >&2
}

ensure_terraform() { usable terraform || fetch terraform terraform=1.15.5; }

# Whatever PATH has, since 1.11 stores no resource identities. Only the tests that ask for this one get it.
ensure_recent_terraform() { [ -x .tools/terraform-1.15.5/bin/terraform ] || fetch terraform-1.15.5 terraform=1.15.5; }

case "${1:-}" in
demo)
    usable terraform || usable tofu || fetch_tofu || {
        echo "The demo needs terraform or tofu (1.11 or later) on PATH, or micromamba, mamba or conda to fetch it." >&2
        exit 1
    }
    ;;
test)
    ensure_terraform || echo "Could not get Terraform." >&2
    ensure_recent_terraform || echo "Could not get Terraform 1.15.5." >&2
    usable tofu || fetch_tofu || echo "Could not get OpenTofu." >&2
    for version in 7.33.0 6.49.2 5.42.0; do
        ensure_official "$version"
    done
    ;;
bench)
    ensure_terraform || usable tofu || fetch_tofu || echo "Could not get Terraform or OpenTofu." >&2
    ensure_official 7.33.0
    ;;
*)
    echo "usage: $0 demo|test|bench" >&2
    exit 2
    ;;
esac
