#!/usr/bin/env bash
# Links the programs that the demo, a release or the tests need into .tools/bin.
# One on PATH is used if its version fits; the rest are installed under .tools, without root.
#
# usage: hack/tools.sh demo|past|dist|release|test
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

# program; arguments that print its version; versions that fit; pinned conda-forge package, or Debian's
helm='helm;version --short;v4\.;kubernetes-helm=4.2.0'
kubectl='kubectl;version --client;v1\.3[3-8]\.;kubernetes-client=1.34.3'
cluster='etcd;--version;Version: 3\.[4-9]\.;etcd=3.4.16
kube-apiserver;--version;v1\.3[4-7]\.;kubernetes-server=1.34.3
kube-controller-manager;--version;v1\.3[4-7]\.;kubernetes-server=1.34.3
kube-scheduler;--version;v1\.3[4-7]\.;kubernetes-server=1.34.3
prometheus;--version;version (2\.(3[4-9]|[45][0-9])|3\.);prometheus=2.34.0'
promtool='promtool;--version;version [23]\.;debian:promtool'
archives='goreleaser;--version;GitVersion: +v?2\.(1[1-9]|[2-9][0-9])\.;goreleaser=2.11.2
git;--version;.;system'
publishing='crane;version;^v?0\.2[1-9]\.;crane=0.21.6
syft;--version;syft 1\.(4[4-9]|[5-9][0-9])\.;syft=1.44.0'
checks='golangci-lint;version;version v?2\.12\.;golangci-lint=2.12.2
actionlint;--version;^v?1\.7\.;actionlint=1.7.12
lychee;--version;lychee 0\.2[3-9]\.;lychee=0.23.0
victoria-metrics;-help;victoria-metrics;debian:victoria-metrics
gcc;--version;.;system
openssl;version;.;system'

fail() {
  echo "hack/tools.sh: $*" >&2
  exit 1
}

purpose=${1:-}
case $purpose in
  demo) groups=("$helm" "$kubectl" "$cluster") ;;
  past) groups=("$kubectl" "$cluster" "$promtool") ;;
  dist) groups=("$helm" "$archives") ;;
  release) groups=("$helm" "$kubectl" "$archives" "$publishing") ;;
  test) groups=("$helm" "$kubectl" "$cluster" "$archives" "$publishing" "$promtool" "$checks") ;;
  *) fail "say demo, past, dist, release or test" ;;
esac
programs=$(printf '%s\n' "${groups[@]}")

# The image gets Mozilla's CA roots from conda-forge, unless CA_ROOTS names a file.
# This machine's own roots may hold a private CA. The package has no pin, because newer roots are better.
lacks_ca_roots() {
  [[ $programs == *"$publishing"* && -z ${CA_ROOTS:-} && ! -s $tools/conda/ssl/cacert.pem ]]
}

# Links what is at hand, and sorts the rest by where it comes from.
link_all() {
  conda=() debian=()
  local program arguments versions package found
  while IFS=';' read -r program arguments versions package; do
    [ ! -x "$tools/bin/$program" ] || continue
    found=$(PATH=$tools/conda/bin:$tools/debian/usr/bin command -v "$program") || found=
    [ "$package" != system ] || { command -v "$program" >/dev/null && continue; } || fail "install $program from your system's packages"
    # shellcheck disable=SC2086 # the arguments are words
    if [ -z "$found" ] && [[ $("$program" $arguments 2>&1 </dev/null) =~ $versions ]]; then
      found=$(command -v "$program") || found=
    fi
    if [ -n "$found" ]; then
      ln -sf "$found" "$tools/bin/$program"
    elif [[ $package == debian:* ]]; then
      debian+=("${package#debian:}")
    elif [[ " ${conda[*]-} " != *" $package "* ]]; then
      conda+=("$package")
    fi
  done <<<"$programs"
  if lacks_ca_roots; then
    conda+=(ca-certificates)
  fi
}

link_all
if [ ${#conda[@]} -gt 0 ]; then
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "install micromamba, mamba or conda and run this again, or put these on PATH yourself: ${conda[*]}"
  action=create
  [ ! -d "$tools/conda/conda-meta" ] || action=install
  echo "Installing ${conda[*]} into .tools"
  "$installer" "$action" --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge "${conda[@]}"
fi
# conda-forge lacks these, so Debian's packages are unpacked, with package lists of our own.
if [ ${#debian[@]} -gt 0 ]; then
  command -v apt-get >/dev/null || fail "put these on PATH: ${debian[*]}"
  echo "Unpacking ${debian[*]} into .tools"
  mkdir -p "$tools/apt/lists/partial"
  apt=(apt-get -qq -o "Dir::State::Lists=$tools/apt/lists" -o "Dir::Cache=$tools/apt" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update || echo "Some package lists are unreachable; trying with the rest" >&2
  # Before Debian 13, promtool comes with prometheus.
  "${apt[@]}" download --print-uris promtool >/dev/null 2>&1 || debian=("${debian[@]/promtool/prometheus}")
  (cd "$tools/apt" && "${apt[@]}" download "${debian[@]}" && for deb in *.deb; do dpkg -x "$deb" "$tools/debian"; done) ||
    fail "your system's packages lack them, so put these on PATH: ${debian[*]}"
  rm -rf "$tools/apt"
fi
link_all
[ $((${#conda[@]} + ${#debian[@]})) -eq 0 ] || fail "still missing after installing: ${conda[*]-} ${debian[*]-}"
