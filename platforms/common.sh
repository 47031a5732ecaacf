# What the scripts here share. Each sets `name`, and keeps all that it fetches and builds in build/$name.
set -eu
cd "$(dirname "$0")/.."
work=$PWD/build/$name
prefix=$work/python
PATH=$PWD/.venv-cross/bin:$PATH
export OPENBLAS_NUM_THREADS=1

# need "DEBIAN PACKAGES" PROGRAM...
need() {
    packages=$1
    shift
    for program; do
        command -v "$program" >/dev/null && continue
        echo "$program is missing. On Debian or Ubuntu: sudo apt-get install $packages" >&2
        exit 1
    done
}

# fetch_python CONDA_PLATFORM SPECIFICATION
fetch_python() {
    [ -e "$work/fetched" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is missing. See https://mamba.readthedocs.io to install it." >&2
        exit 1
    fi
    # Its option --quiet would hide the errors too.
    micromamba create --yes --no-pyc --prefix "$prefix" --platform "$1" --override-channels -c conda-forge "$2" >/dev/null
    touch "$work/fetched"
}

# fetch_wheels UV_PLATFORM VERSION [OPTION...] puts what the tests import into $site.
fetch_wheels() {
    platform=$1 version=$2
    shift 2
    uv pip install --quiet --python .venv-cross --target "$site" --python-platform "$platform" \
        --python-version "$version" --only-binary :all: --group portable "$@"
}

# describe_python VERSION PLATFORM SUFFIX HEADERS [LIBRARY] tells Meson of a Python that it cannot run, as in PEP 739.
describe_python() {
    cat >"$work/build-details.json" <<EOF
{
  "schema_version": "1.0", "base_prefix": "$prefix", "platform": "$2",
  "language": {"version": "$1"}, "implementation": {"name": "cpython"},
  "abi": {"flags": [], "extension_suffix": "$3", "stable_abi_suffix": ""},
  "libpython": {"dynamic": "${5:-}", "link_extensions": $([ "${5:-}" ] && echo true || echo false)},
  "c_api": {"headers": "$4"}
}
EOF
}

# configure [OPTION...]
configure() {
    [ -e "$work/meson/build.ninja" ] || meson setup "$work/meson" -Db_ndebug=true "$@"
}

# cross_build [OPTION...] compiles with the tools in platforms/$name.ini, and installs into $site.
cross_build() {
    configure --cross-file "platforms/$name.ini" -Dpython.build_config="$work/build-details.json" \
        -Dpython.platlibdir="$site" -Dpython.bytecompile=-1 "$@"
    meson install -C "$work/meson" --quiet --only-changed
}
