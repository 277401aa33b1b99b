#!/usr/bin/env bash
# Runs a `go test` command for test/e2e on four new kind clusters, and deletes them however it ends. It reads and
# changes no other cluster and no kubeconfig of yours. After a failure, the nodes' logs go to $ATOLL_KIND_LOGS if set.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
	echo "make e2e-kind $1. Without it, make test-e2e runs the tests that need no pods." >&2
	exit 1
}
docker info >/dev/null 2>&1 || fail "needs a running Docker engine, and 'docker info' finds none"
command -v kubectl >/dev/null || fail "needs kubectl on PATH"

ATOLL_KIND=$(go -C test/tools/kind tool -n kind)
ATOLL_KIND_PREFIX=atoll-e2e-$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')
ATOLL_KIND_DIR=$(mktemp -d)
export ATOLL_KIND ATOLL_KIND_PREFIX ATOLL_KIND_DIR KIND_EXPERIMENTAL_PROVIDER=docker
export ATOLL_E2E_KUBECONFIG=$ATOLL_KIND_DIR/kubeconfig ATOLL_E2E_CONTROL=$PWD/test/kind/control.sh
repository=registry.example.com/$ATOLL_KIND_PREFIX
source test/internal/testbed/images.env
export ATOLL_KIND_IMAGES="$repository/$ATOLL_IMAGE $repository/$NEXT_ATOLL_IMAGE $repository/$APP_IMAGE"

clean_up() {
	local status=$? dir name
	trap '' INT TERM HUP
	set +e
	for dir in "$ATOLL_KIND_DIR"/clusters/*/; do
		[[ -d $dir ]] || continue
		name=$(basename "$dir")
		if ((status != 0)) && [[ -n ${ATOLL_KIND_LOGS:-} ]]; then
			"$ATOLL_E2E_CONTROL" resume "$name"
			"$ATOLL_KIND" export logs --name "$ATOLL_KIND_PREFIX-$name" "$ATOLL_KIND_LOGS/$name"
		fi
		if ! "$ATOLL_E2E_CONTROL" remove "$name"; then
			echo "A cluster may be left: run kind delete cluster --name $ATOLL_KIND_PREFIX-$name" >&2
			status=1
		fi
	done
	xargs docker image rm <<<"$ATOLL_KIND_IMAGES" >/dev/null 2>&1
	rm -rf "$ATOLL_KIND_DIR"
	exit "$status"
}
trap clean_up EXIT
trap 'exit 1' INT TERM HUP

test/tools/images.sh "$repository"
# kind would find this out only after it has pulled its node image. Only root is given the capabilities, as in a node.
docker run --rm --privileged --user 0 --network none "$repository/$APP_IMAGE" -help >/dev/null 2>"$ATOLL_KIND_DIR/refusal" || {
	cat "$ATOLL_KIND_DIR/refusal" >&2
	echo "kind's nodes are privileged containers, which this engine can't start. make e2e-docker needs none." >&2
	exit 1
}
mkdir "$ATOLL_KIND_DIR/clusters"
for name in host eu us ap; do
	"$ATOLL_E2E_CONTROL" add "$name"
done

# The tests install the chart and join the members, as they do on any clusters of a kubeconfig.
"$@" -images "$repository"
