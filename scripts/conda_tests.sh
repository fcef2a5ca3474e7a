#!/usr/bin/env bash
# Build the locked conda environment in a temporary folder, and run the tests in it.
# With --update, first solve environment.yml and rewrite the lock. Other arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "this needs micromamba, mamba or conda" >&2; exit 2; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "${1:-}" = --update ]; then
    shift
    # For any x86-64 node with RHEL 8's C library or a later one, and not just for this machine.
    CONDA_OVERRIDE_ARCHSPEC=x86_64 CONDA_OVERRIDE_GLIBC=2.28 CONDA_OVERRIDE_CUDA= \
        "$conda" env create --yes --prefix "$scratch/solved" --file environment.yml
    {
        echo "# For linux-64. Written by scripts/conda_tests.sh --update from environment.yml."
        sed '/^dependencies:/q' environment.yml
        # Each installed package has a record called name-version-build.json.
        (cd "$scratch/solved/conda-meta" && LC_ALL=C ls -- *.json) |
            sed -E 's/^(.*)-([^-]+)-([^-]+)\.json$/  - \1=\2=\3/'
        echo "  - pip:"
        "$scratch/solved/bin/python" -m pip list --format=freeze --exclude discover_tf --exclude pip |
            sed 's/^/      - /'
    } >"$scratch/lock"
    mv "$scratch/lock" environment.lock.yml
    rm -rf "$scratch/solved"
fi

"$conda" env create --yes --prefix "$scratch/env" --file environment.lock.yml
unset PYTHONDONTWRITEBYTECODE
export CI=true DISCOVER_TF_DATA="$scratch/data" NUMBA_CACHE_DIR="$scratch/kernels"
"$conda" run --prefix "$scratch/env" python -m pip install --quiet -e ".[test]"
"$conda" run --prefix "$scratch/env" python -m pytest "$@"
