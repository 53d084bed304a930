#!/bin/sh
# Builds the release archives and their checksums in dist/.
set -eu
version=${1:?usage: dist.sh VERSION}
case $version in *[!A-Za-z0-9._+-]*) echo "the version may hold only letters, digits and ._+-" >&2; exit 2 ;; esac
platforms=${PLATFORMS:-linux-amd64 linux-arm64 darwin-amd64 darwin-arm64}

cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

compile() {
	[ -f "$work/skewwalk-$1" ] || CGO_ENABLED=0 GOOS=${1%-*} GOARCH=${1#*-} go build -o "$work/skewwalk-$1" \
		-ldflags "-s -w -X github.com/skewwalk/skewwalk/framework/cli.version=$version" ./cmd/skewwalk
}

for platform in $platforms; do
	name=skewwalk-$version-$platform
	compile "$platform"
	mkdir "$work/$name"
	cp "$work/skewwalk-$platform" "$work/$name/skewwalk"
	cp -R README.md docs "$work/$name/"
	if [ "${platform%-*}" != linux ]; then
		# The nodes run Linux, and need that build as their agent.
		compile "linux-${platform#*-}"
		cp "$work/skewwalk-linux-${platform#*-}" "$work/$name/"
	fi
	tar -C "$work" -czf "dist/$name.tar.gz" "$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi >checksums.txt
cat checksums.txt
