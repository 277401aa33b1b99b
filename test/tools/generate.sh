#!/usr/bin/env bash
# Writes every generated file below the folder given, at the path that it has in the repository.
# `make generate` gives the repository itself; `make verify` gives an empty folder and compares.
set -euo pipefail

mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."

module=$(go list -m)
api=federation/apis/v1alpha1
client=federation/client

tool() {
	"$(go -C test/tools/codegen tool -n "$1")" "${@:2}"
}

rm -rf "${out:?}/$client" "$out/deploy/crds"
tool controller-gen paths="./$api" \
	object output:object:dir="$out/$api" \
	crd output:crd:dir="$out/deploy/crds"
for crd in "$out"/deploy/crds/*; do
	sed -f test/tools/nullable.sed "$crd" >"$crd.new"
	mv "$crd.new" "$crd"
done
tool client-gen --go-header-file /dev/null \
	--input-base "$module/federation" --input apis/v1alpha1 \
	--clientset-name clientset --output-dir "$out/$client" --output-pkg "$module/$client"
tool lister-gen --go-header-file /dev/null \
	--output-dir "$out/$client/listers" --output-pkg "$module/$client/listers" "./$api"
tool informer-gen --go-header-file /dev/null --single-directory \
	--versioned-clientset-package "$module/$client/clientset" --listers-package "$module/$client/listers" \
	--output-dir "$out/$client/informers" --output-pkg "$module/$client/informers" "./$api"

# A packaged chart holds only what is in its folder.
rm -rf "$out/deploy/chart/files/crds"
mkdir -p "$out/deploy/chart/files" "$out/deploy/manifests"
cp -R "$out/deploy/crds" "$out/deploy/chart/files/crds"
test/tools/manifests.sh "$out/deploy/manifests"
go run ./test/tools/gendocs "$out"
