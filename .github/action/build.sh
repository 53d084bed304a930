#!/usr/bin/env bash
# Builds skewwalk from this script's checkout, as the file that the absolute path $1 names.
# SKEWWALK_GO_CACHES names a folder that the build uses in place of Go's own caches.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
# A vendored copy sits inside somebody else's repository, Go workspace and settings.
settings=(CGO_ENABLED=0 GOWORK=off GOOS= GOARCH= GOTOOLCHAIN=auto 'GOFLAGS=-buildvcs=false -modcacherw')
# Restoring a cache over the job's own modules would fail on each file that is there.
[[ -z ${SKEWWALK_GO_CACHES:-} ]] || settings+=("GOMODCACHE=$SKEWWALK_GO_CACHES/modules" "GOCACHE=$SKEWWALK_GO_CACHES/builds")
env "${settings[@]}" go build -C "$root" -o "$1" -ldflags='-s -w' ./cmd/skewwalk || exit 3
