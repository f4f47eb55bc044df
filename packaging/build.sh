#!/bin/sh
# Builds the .deb and the .rpm.
#
#   [RMGUARD_VERSION=1.2.3] [GOARCH=arm64] packaging/build.sh [FOLDER]     (default: dist)
set -eu
source=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
mkdir -p -- "${1:-$source/dist}"
out=$(CDPATH='' cd -- "${1:-$source/dist}" && pwd)
stage=$(mktemp -d)
trap 'rm -rf -- "$stage"' EXIT
umask 022

RMGUARD_VERSION=${RMGUARD_VERSION:-$(sed -n 's/^var version = "\(.*\)"$/\1/p' "$source/internal/cli/root.go")}
GOARCH=$(go env GOARCH)
export RMGUARD_VERSION GOARCH
GOOS=linux sh "$source/packaging/stage.sh" "$stage"

# nfpm reads its sources relative to the working directory.
cd "$stage"
gzip -9n share/man/man1/*.1
mkdir hooks units doc
for syntax in sh csh fish; do
	sh "$source/packaging/hooks.sh" print "$syntax" /usr >"hooks/rmguard.$syntax"
done
for unit in "$source"/examples/timers/*.service "$source"/examples/timers/*.timer; do
	sed 's|/usr/local/bin/rmguard|/usr/bin/rmguard|' "$unit" >"units/${unit##*/}"
done
cp -R "$source/docs" "$source/examples" doc/
cp "$source/LICENSE" doc/copyright
cp "$source/packaging/after-install.sh" "$source/packaging/before-remove.sh" .
chmod -R a+rX .

if ! nfpm=$(command -v nfpm); then
	GOOS='' GOARCH='' GOBIN=$stage/tools go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
	nfpm=$stage/tools/nfpm
fi
for format in deb rpm; do
	"$nfpm" package --config "$source/packaging/nfpm.yaml" --packager "$format" --target "$out"
done
