#!/usr/bin/env bash
# Builds the image from binaries that are compiled on this machine, so nothing is pulled. `make image` runs it.
# Usage: image.sh ENGINE IMAGE LDFLAGS [BUILD FLAG...]
set -euo pipefail

fail() {
	echo "make image: $1" >&2
	exit 1
}

read -ra engine <<<"$1"
image=$2 ldflags=$3
shift 3

platforms='' flags=(--tag "$image")
while (($# > 0)); do
	case $1 in
	--platform=?*) platforms+=" ${1#*=}" ;;
	--platform | --platform=)
		[[ $1 == --platform && -n ${2:-} ]] || fail "--platform needs a value, such as linux/amd64"
		platforms+=" $2"
		shift
		;;
	*) flags+=("$1") ;;
	esac
	shift
done
IFS=', ' read -ra platforms <<<"${platforms:-${DOCKER_DEFAULT_PLATFORM:-linux/$(go env GOHOSTARCH)}}"
for platform in "${platforms[@]}"; do
	[[ $platform =~ ^linux/[a-z0-9]+(/v[0-9]+)?$ ]] || fail "--platform has $platform: give linux/ARCH, such as linux/amd64"
done
command -v "${engine[0]:-}" >/dev/null || fail "DOCKER is '${engine[*]:-}', which is not a command: install Docker, or give DOCKER=podman"
"${engine[@]}" info >/dev/null || fail "it needs a running Docker engine: start one, or give DOCKER=podman"

source=$(cd "$(dirname "$0")/.." && pwd)
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
umask 022 # The files belong to root in the image, which runs as another user.

cp "$source/deploy/Dockerfile" "$context"
go -C "$source/deploy/caroots" run . >"$context/ca-certificates.crt"
for platform in "${platforms[@]}"; do
	IFS=/ read -r _ arch _ <<<"$platform"
	CGO_ENABLED=0 GOOS=linux GOARCH=$arch go -C "$source" build -trimpath -ldflags "-s -w $ldflags" \
		-o "$context/$arch/" ./cmd/controller-manager ./cmd/member-agent
done
# BuildKit sets TARGETARCH for each platform. Docker's classic builder, which builds only one, does not.
if ((${#platforms[@]} == 1)); then
	flags+=(--build-arg "TARGETARCH=$arch")
fi
"${engine[@]}" build --platform "$(IFS=, && echo "${platforms[*]}")" "${flags[@]}" "$context"
