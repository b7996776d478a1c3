# shellcheck shell=bash
# Brings a Debian 12 or 13 machine to where hutch builds, runs and is tested. Each step
# looks before it acts, so it needs the network only if something is missing.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/cache.sh
. "$top/scripts/lib/cache.sh"
# shellcheck source=scripts/lib/lists.sh
. "$top/scripts/lib/lists.sh"
# shellcheck source=scripts/lib/progress.sh
. "$top/scripts/lib/progress.sh"

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
package_lists=$top/scripts/packages
python_tools=$cache_dir/tools
node_tools=$cache_dir/node-tools
apt_options=()

# Debian leaves these off an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

die() {
    echo "${program:-${0##*/}}: $*" >&2
    exit 1
}

as_root() {
    if [ "$EUID" = 0 ]; then
        "$@"
    else
        command -v sudo >/dev/null || die "'$*' needs root: run this as root, or install sudo"
        sudo --preserve-env=HUTCH_CACHE_DIR,JOBS,http_proxy,https_proxy "$@"
    fi
}

# Descriptor 3 is for APT::Status-Fd, which apt closes in dpkg. sudo would not pass it on.
apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive sh -c 'exec "$@" 3>&1' sh \
        apt-get -q -y -o DPkg::Lock::Timeout=300 "$@"
}

# package_entries LIST...: those of LIST.list, and of LIST-CODENAME.list if this release has one.
package_entries() {
    local list

    for list in "${@/#/$package_lists/}"; do
        list_entries "$list.list"
        [ ! -f "$list-$release.list" ] || list_entries "$list-$release.list"
    done
}

# missing_packages LIST...: the names of those entries, NAME or NAME>=VERSION, that are not met.
missing_packages() {
    local entry name least state version

    for entry in $(package_entries "$@"); do
        IFS='>' read -r name least <<<"$entry"
        read -r state version < <(dpkg-query -W -f '${db:Status-Status} ${Version}\n' \
            "$name" 2>/dev/null) || true
        [ "$state" = installed ] && dpkg --compare-versions "$version" ge "${least#=}" ||
            echo "$name"
    done
}

# debian_mirror CODENAME LABEL: where this machine's apt gets that release, if it does.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Codename: $1" 'Identifier: Packages' \
        "Label: $2" | awk '!/^cdrom:/ && !found++'
}

enable_backports() {
    local list=/etc/apt/sources.list.d/hutch-backports.list mirror

    [ -z "$(debian_mirror bookworm-backports 'Debian Backports')" ] || return 0
    mirror=$(debian_mirror bookworm Debian)
    [ -n "$mirror" ] || die "apt has no mirror of Debian 12: add one to /etc/apt/sources.list"
    echo "Enabling Debian's backports in $list, for a newer QEMU and libvirt."
    echo "deb $mirror bookworm-backports main" | as_root tee "$list" >/dev/null
    apt_get update
}

# install_missing LIST...: with the options in the array `apt_options`.
install_missing() {
    local missing

    mapfile -t missing < <(missing_packages "$@")
    [ "${#missing[@]}" = 0 ] ||
        apt_get install --no-install-recommends "${apt_options[@]}" "${missing[@]}"
}

update_apt() {
    [[ $release =~ ^(bookworm|trixie)$ ]] ||
        die "this is neither Debian 12 nor 13. Install these packages' equivalents:" \
            "$(missing_packages "$@" | xargs)"
    apt_get update
}

# install_packages LIST...
install_packages() {
    [ -n "$(missing_packages "$@")" ] || return 0
    update_apt "$@"
    install_missing "$@"
}

# install_recent_packages LIST...: on Debian 12, from the backports where those have them.
install_recent_packages() {
    local apt_options=("${apt_options[@]}")

    [ -n "$(missing_packages "$@")" ] || return 0
    update_apt "$@"
    if [ "$release" = bookworm ]; then
        enable_backports
        apt_options+=(--target-release bookworm-backports)
    fi
    install_missing "$@"
}

# setup_packages LIST...: the packages of those lists, and what guests need.
setup_packages() {
    install_packages "$@" machines templates download
    install_recent_packages libvirt hypervisor
}

# setup_python DIR REQUIREMENTS: on Debian's Python, since the one on PATH may be any version.
setup_python() {
    cmp -s "$2" "$1/requirements.txt" && return
    echo "Installing Python packages into $1."
    (
        umask 022
        as_root /usr/bin/python3 -m venv "$1"
        as_root "$1/bin/pip" install --quiet --requirement "$2"
        as_root install -m 644 "$2" "$1/requirements.txt"
    )
}

# They run on the Node that guests have, whichever the machine has.
setup_node_tools() {
    local node_lock=$top/rootfs/base/conda/node.lock lock=$package_lists/package-lock.json key

    key=$(cache_key "$node_lock" "$lock")
    [ "$(cat "$node_tools/installed" 2>/dev/null)" != "$key" ] || return 0
    echo "Installing the JavaScript tools into $node_tools."
    (
        umask 022
        as_root rm -rf "$node_tools"
        # shellcheck disable=SC2016 # the inner shell expands it
        as_root bash -c '. "$1" && install_conda "$2" "$3"' bash "$top/scripts/lib/pinned.sh" \
            "$node_lock" "$node_tools/node"
        as_root install -m 644 -t "$node_tools" "$package_lists/package.json" "$lock"
        as_root env PATH="$node_tools/node/bin:$PATH" npm ci --prefix "$node_tools" \
            --ignore-scripts --omit=optional --no-audit --no-fund --no-update-notifier \
            --loglevel=error
        as_root ln -s ../../node/bin/node "$node_tools/node_modules/.bin"
        echo "$key" | as_root tee "$node_tools/installed" >/dev/null
    )
}

# node_tool PROGRAM [ARGUMENT...]
node_tool() {
    PATH=$node_tools/node_modules/.bin:$PATH NODE_PATH=$node_tools/node_modules "$@"
}

# seconds_for PARALLEL SERIAL: how long a job takes, given its seconds of work of each kind.
seconds_for() {
    echo $(($1 / ${JOBS:-$(nproc)} + $2))
}

# What hutch brings to a guest of any template.
add_guest_steps() {
    progress_add "The guest kernel" "$(seconds_for 1260 60)" as_root "$top/kernel-config/build"
    progress_add "The guests' SSH server" 20 as_root "$top/helpers/guest-ssh/build"
}

template_names() {
    local description

    for description in "$top"/rootfs/*/template.json; do
        basename "${description%/*}"
    done
}

# have_images NAME...: whether any of those templates is for machines.
have_images() {
    local name

    for name; do
        [ -f "$top/rootfs/$name/programs" ] || return 0
    done
    return 1
}

# add_template_steps NAME...
add_template_steps() {
    local -A usual_seconds=([tiny]=5 [isolate]=10 [builder]=30 [base]=300 [code-interpreter]=420
        [polyglot]=600 [browser]=240)
    local name

    for name; do
        progress_add "The template $name" "${usual_seconds[$name]:-300}" \
            as_root "$top/rootfs/build" "$name"
    done
}

# In a subshell, which forgets the steps. `as_root true` has sudo ask for a password between steps,
# where the prompt can be seen.
setup_guests() (
    add_guest_steps
    add_template_steps tiny isolate builder base code-interpreter
    progress_run as_root true
)

setup_for_tests() {
    [ "$release" = bookworm ] || die "the tests and linters run on Debian 12"
    setup_packages build test
    setup_python "$python_tools" "$package_lists/requirements.txt"
    setup_node_tools
    setup_guests
    # Only the upgrade test needs this, and that test fails with the same message.
    as_root "$top/tests/released/build" || true
}

# Meson uses ccache wherever it is installed. With these settings, checkouts share their objects.
use_compiler_cache() {
    export CCACHE_DIR=$cache_dir/ccache-$EUID CCACHE_BASEDIR=$top CCACHE_NOHASHDIR=1
    make_own_directory "$CCACHE_DIR"
}

make_own_directory() {
    [ -d "$1" ] || as_root install -d -o "$EUID" "$1"
}

# configure DIR [MESON-OPTION...]: makes DIR a build directory with these options.
configure() {
    if [ -f "$top/$1/build.ninja" ]; then
        [ $# = 1 ] || meson configure "$top/$1" "${@:2}"
    else
        meson setup "$top/$1" "$top" "${@:2}"
    fi
}

build_programs() {
    configure build && ninja -C "$top/build"
}

# compile_installed DIR: builds only what an install holds, and so no test.
compile_installed() {
    meson introspect --targets "$1" |
        jq -r --arg dir "$(realpath "$1")/" \
            '.[] | select(.installed) | .filename[] | ltrimstr($dir)' |
        xargs ninja -C "$1" ${JOBS:+-j "$JOBS"}
}
