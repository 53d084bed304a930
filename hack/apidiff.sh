#!/usr/bin/env bash
# Fails if the Go API has changed since a commit in a way that breaks programs, unless hack/api-breaks.txt lists that change.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/old"
git archive "$1" | tar -x -C "$work/old"
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

for package in framework framework/cli clusters clusters/skew clusters/e2eprovider suites/{broker,daemonset,gc,marketplace,operators}; do
	(cd "$work/old" && "$work/apidiff" -w "$work/api" "$module/$package")
	"$work/apidiff" -incompatible "$work/api" "$module/$package" | sed "s|^- |$package: |"
done >"$work/breaks"

if grep -vxFf hack/api-breaks.txt "$work/breaks"; then
	echo "These break programs. If users gain from that, list them in hack/api-breaks.txt, and put the upgrade step in CHANGELOG.md." >&2
	exit 1
fi
