#!/usr/bin/env bash
# Names the folders and keys of action.yml's caches, as outputs of a step.
#
#   cache.sh prepare   before the build
#   cache.sh fetched   after the walk, with PREFIX from prepare, and the key that was RESTORED
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
platform=${RUNNER_OS:-}-${RUNNER_ARCH:-}
user_cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}
[[ $(uname) != Darwin ]] || user_cache=${HOME:-}/Library/Caches
releases=${SKEWWALK_CACHE:-$user_cache/skewwalk}/releases

checksum() { LC_ALL=C sort | cksum | tr ' ' -; }

# A vendored copy has no commit of its own, and a tag can move, so the binary's key comes from the files.
sources() {
  cd "$root"
  find . \( -name .git -o -name testdata -o -path ./_artifacts -o -path ./bin -o -path ./dist -o -path ./docs \) -prune \
    -o -type f ! -name '*_test.go' -exec cksum {} +
}

prepare() {
  # From 1.21, Go fetches the release that go.mod asks for by itself.
  [[ $(cd / && GOTOOLCHAIN=local go version 2>/dev/null) =~ go1\.([0-9]+) && ${BASH_REMATCH[1]} -ge 21 ]] || echo needs-go=true
  echo "toolchain=${GOTOOLCHAIN:-}"
  echo "go-key=skewwalk-own-go-$platform-$(cat "$root/go.mod" "$root/go.sum" | checksum)"
  echo "binary=${SKEWWALK_BIN:-${RUNNER_TEMP:-}/skewwalk-bin/skewwalk}"
  [[ -n ${SKEWWALK_BIN:-} ]] || echo "binary-key=skewwalk-binary-$platform-$(sources | checksum)"
  echo "releases=$releases"
  # "1.37" is a new patch each month. Starting afresh then drops the old ones.
  echo "releases-prefix=skewwalk-releases-$platform-$(date -u +%Y-%m)-$(checksum <<<"${RELEASES_OF:-}")-"
}

# An entry of GitHub's cache never changes, so other programs need another key.
fetched() {
  local programs key
  [[ -d $releases ]] || return 0
  programs=$(cd "$releases" && find . -type f -name 'kube*' ! -path '*/.*')
  key=$PREFIX$(checksum <<<"$programs")
  [[ -z $programs || $key == "${RESTORED:-}" ]] || echo "releases-key=$key"
}

case ${1:-} in
  prepare) prepare ;;
  fetched) fetched ;;
  *)
    echo "usage: cache.sh prepare|fetched" >&2
    exit 2
    ;;
esac >>"${GITHUB_OUTPUT:-/dev/stdout}"
