# Sourced by the other scripts. Everything here writes to stderr, so that stdout stays the program's own.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
venv=${BENTHIC_VENV:-$root/build/venv}

say() { echo "benthic: $*" >&2; }

die() {
  say "error: $*"
  exit 1
}

is_debian_12() {
  [[ -r /etc/os-release ]] && (. /etc/os-release && [[ ${ID:-} == debian && ${VERSION_ID:-} == 12 ]])
}

# packages_for TASK...
packages_for() {
  awk -v tasks=" $* " 'index(tasks, " " $1 " ") { printf "%s ", $2 }' "$root/scripts/packages.txt"
}

# retry COMMAND...: for steps that use the network.
retry() {
  local attempt
  for attempt in 1 2; do
    "$@" && return
    say "that failed; trying again"
    sleep $((attempt * 5))
  done
  "$@"
}

# install_packages TASK...: on Debian 12, installs what the tasks need. Elsewhere, notes it for explain_failure.
install_packages() {
  needed_packages=$(packages_for "$@")
  is_debian_12 || return 0
  local package missing=() as_root=()
  for package in $needed_packages; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|[[:space:]])installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local by_hand="as root, run: apt-get update && apt-get install ${missing[*]}"
  say "installing missing packages: ${missing[*]}"
  if (($(id -u) != 0)); then
    command -v sudo >/dev/null && sudo true || die "cannot install them without root; $by_hand"
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  local install=("${apt[@]}" install -y --no-install-recommends "${missing[@]}")
  # The first try fails when the package lists are absent or stale.
  "${install[@]}" </dev/null >&2 2>/dev/null && return
  say "updating the package lists"
  retry "${apt[@]}" update </dev/null >&2 || say "some package lists could not be updated"
  retry "${install[@]}" </dev/null >&2 || die "the packages could not be installed; $by_hand"
}

# explain_failure WHAT
explain_failure() {
  is_debian_12 && die "$1"
  die "$1. benthic needs a C++20 compiler, CMake 3.25 and your system's versions of these Debian packages:" \
    "$needed_packages"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  local preset=$1 output
  shift
  output=$(cd "$root" && cmake --preset "$preset" "$@" 2>&1) && return
  echo "$output" >&2
  explain_failure "CMake could not configure the build"
}

# Passes on what Ninja prints, less the lines about doing nothing. A terminal gets its steps on one line.
show_build() {
  local line clear='' ending='\n'
  [[ -t 2 ]] && clear='\r\033[K' ending=''
  while IFS= read -r line; do
    case $line in
      'ninja: Entering'* | 'ninja: no work'* | *'Re-checking globbed'*) ;;
      '['[0-9]*) printf "$clear%.79s$ending" "$line" ;;
      *) printf "$clear%s\n" "$line" ;;
    esac
  done >&2
  printf "$clear" >&2
}

# build PRESET [TARGET]. Two scripts never build in one folder at once.
build() {
  local folder=$root/build/$1
  flock "$folder/.lock" ninja -C "$folder" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ${2:+"$2"} </dev/null 2>&1 |
    show_build || explain_failure "the build failed"
}

# install_requirements NAME [PIP_OPTION...]: puts requirements/NAME.txt into the virtual environment, if it is not there.
install_requirements() {
  local list=$root/requirements/$1.txt stamp=$venv/installed-$1.txt
  shift
  cmp -s "$list" "$stamp" && return
  if [[ ! -x $venv/bin/pip ]]; then
    say "making a Python environment in $venv"
    python3 -m venv "$venv" >&2 || explain_failure "Python 3.11 or later, with its venv module, is missing"
  fi
  say "installing the Python packages in ${list#"$root"/}"
  retry "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" -r "$list" >&2 ||
    die "pip could not install $list"
  cp "$list" "$stamp"
}
