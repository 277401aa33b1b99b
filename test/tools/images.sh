#!/usr/bin/env bash
# Builds the images that pods run in tests: two versions of Atoll's, by `make image`, and that of test/app.
# Usage: images.sh REPOSITORY
set -euo pipefail
cd "$(dirname "$0")/../.."
repository=$1
source test/internal/testbed/images.env

for image in "$ATOLL_IMAGE" "$NEXT_ATOLL_IMAGE"; do
	make --silent image DOCKER=docker IMAGE="$repository/$image" VERSION="${image#*:}" IMAGE_FLAGS=--quiet
done

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
umask 022
cp test/app/Dockerfile "$context"
CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags '-s -w' -o "$context/" ./test/app
docker build --quiet --tag "$repository/$APP_IMAGE" "$context"
