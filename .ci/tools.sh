# shellcheck shell=bash
# Installs the programs that the tests need and this machine lacks, and puts them on PATH. Source it from the root.
# It needs Debian or Ubuntu, root or sudo, and micromamba. It never gets the infer CLI: `npm run install-cli` does.

tools=$PWD/.tools

# At the end, so that the machine's own programs win. The sandbox shows a folder in the home directory only if it is here.
export PATH=$PATH:$tools/programs/bin:$tools/uv/bin:$tools/go/bin:$tools/pnpm/bin:$tools/node20/bin:$tools/node24/bin:$tools/runners/bin

has() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

from_conda_forge() {
  if ! has micromamba; then
    echo "Install micromamba, or put these on PATH yourself: ${*:2}" >&2
    return 1
  fi
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/$1" "${@:2}"
}

# Prints the first node on PATH with that major version.
node_of() {
  local node
  while read -r node; do
    if [[ $("$node" --version) == "v$1."* ]]; then echo "$node" && return; fi
  done < <(type -ap node)
  return 1
}

missing=()
for pair in git:git git-lfs:git-lfs sudo:sudo unshare:util-linux ip:iproute2 ps:procps ssh:openssh-client \
  sshd:openssh-server cmark-gfm:cmark-gfm Xvfb:xvfb xterm:xterm tmux:tmux ffmpeg:ffmpeg rustup:rustup \
  python3:python3 make:make bundle:ruby-bundler; do
  has "${pair%:*}" || missing+=("${pair#*:}")
done
[ -e /usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf ] || missing+=(fonts-dejavu-core)
if [ ${#missing[@]} -gt 0 ]; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
fi

if ! { has gh && has act && has actionlint; }; then from_conda_forge programs gh act actionlint; fi

# The tests of set-up install with the real programs, from registries of their own.
has uv || from_conda_forge uv uv
has go || from_conda_forge go go-nocgo
has pnpm || npm install --global --prefix "$tools/pnpm" --no-audit --no-fund pnpm@10

# The tests of checks run the real task runners.
if ! { has just && has task && has tox && has pytest; }; then from_conda_forge runners just go-task tox pytest; fi

for major in 20 24; do
  node_of $major >/dev/null || from_conda_forge node$major nodejs=$major
done
