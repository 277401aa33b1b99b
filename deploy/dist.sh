#!/usr/bin/env bash
# Writes an archive of the binaries for each platform, and SHA256SUMS. `make dist` runs it.
# Usage: dist.sh FOLDER VERSION LDFLAGS OS/ARCH...
set -euo pipefail

folder=$1 version=${2:-devel} ldflags=$3
shift 3
if (($# == 0)); then
	echo "PLATFORMS is empty: give some, such as PLATFORMS='linux/amd64 darwin/arm64'" >&2
	exit 2
fi
for platform; do
	if [[ ! $platform =~ ^(linux|darwin)/[a-z0-9]+$ ]]; then
		echo "PLATFORMS has $platform: give linux/ARCH or darwin/ARCH, such as linux/amd64" >&2
		exit 2
	fi
done

mkdir -p "$folder"
out=$(cd "$folder" && pwd)
cd "$(dirname "$0")/.."
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
umask 022

# Linux and macOS spell these differently.
case $(tar --version) in
*GNU*) as_root=(--owner=0 --group=0) ;;
*) as_root=(--uid 0 --gid 0) ;;
esac
sha256=(sha256sum)
command -v sha256sum >/dev/null || sha256=(shasum -a 256)

archives=()
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=atoll_${version//\//-}_${os}_$arch
	echo "Building $folder/$name.tar.gz"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w $ldflags" -o "$staging/$name/" ./cmd/...
	ln -sf atollctl "$staging/$name/kubectl-atoll"
	ln -sf atollctl "$staging/$name/kubectl_complete-atoll"
	cp README.md "$staging/$name/"
	# COPYFILE_DISABLE and ustar keep macOS's extended attributes out.
	COPYFILE_DISABLE=1 tar -czf "$out/$name.tar.gz" --format ustar --numeric-owner "${as_root[@]}" -C "$staging" "$name"
	archives+=("$name.tar.gz")
done
cd "$out"
"${sha256[@]}" "${archives[@]}" >SHA256SUMS
echo "Wrote $folder/SHA256SUMS"
