#!/bin/sh
# stage.sh DIR builds everything that goes under an installation prefix into DIR, for install.sh
# and for the packages. GOOS and GOARCH choose the platform, and RMGUARD_VERSION the version.
set -eu
stage=$1
go=${GO:-go}
cd "$(dirname -- "$0")/.."
umask 022

mkdir -p "$stage/bin" "$stage/libexec/rmguard" "$stage/share/rmguard"
# With cgo the binary would depend on the C library, and start about 1 ms later on every rm.
export CGO_ENABLED=0
flags="-s -w${RMGUARD_VERSION:+ -X github.com/rmguard/rmguard/internal/cli.version=$RMGUARD_VERSION}"
# The runtime would profile its first allocation, at about 2% of a plain rm. No go:debug line can stop that.
debug=$("$go" list -buildvcs=false -f '{{.DefaultGODEBUG}}' ./cmd/rmguard)
flags="$flags -X runtime.godebugDefault=$debug,memprofilerate=0"
# Stamping fails when root builds in someone else's clone, which git does not trust.
"$go" build -buildvcs=false -ldflags "$flags" -o "$stage/bin/rmguard" ./cmd/rmguard
GOOS='' GOARCH='' "$go" run -buildvcs=false -ldflags "$flags" ./packaging/manual "$stage/share"

# Relative links still hold when the prefix is moved, mounted elsewhere or unpacked in an image.
ln -s ../../bin/rmguard "$stage/libexec/rmguard/rm"
ln -s ../../bin/rmguard "$stage/libexec/rmguard/mv"
# Wherever rm is guarded, "rmguard undo" must work, even if the prefix's bin is not on PATH.
ln -s ../../bin/rmguard "$stage/libexec/rmguard/rmguard"
cp packaging/hooks.sh "$stage/share/rmguard/"
chmod 755 "$stage/share/rmguard/hooks.sh"
