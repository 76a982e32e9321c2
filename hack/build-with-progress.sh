#!/usr/bin/env bash
# Builds commands into bin/, and counts the packages meanwhile, because a first build takes minutes.
#
# usage: hack/build-with-progress.sh LDFLAGS PACKAGE...
set -euo pipefail
cd "$(dirname "$0")/.."

ldflags=$1
shift
total=$(go list -deps "$@" | wc -l)
compiled=0
# With -v, Go prints the name of each package that it compiles. Any other line is an error.
go build -v -ldflags "$ldflags" -o bin/ "$@" 2>&1 | while IFS= read -r line; do
  if [[ $line == *" "* ]]; then
    echo "$line" >&2
  elif ((++compiled % 50 == 0)); then
    echo "Compiled $compiled of at most $total packages."
  fi
done
