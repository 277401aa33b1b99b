#!/usr/bin/env bash
# Writes the plain manifests into a folder: the namespace, and the chart with its default values, less the CRDs.
# The rights for Pull members are apart, since kubectl would grant them even on a host that refuses their policy.
set -euo pipefail
mkdir -p "$1/pull"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."

chart=$("$(go -C test/tools/helm tool -n helm)" template atoll deploy/chart --namespace atoll-system \
	--set crds.install=false --set image=registry.example.com/atoll:placeholder |
	sed -e '/^# Source: /d' -e '/^$/d')

# documents PULL prints the chart's objects for Pull members if PULL is 1, and the others if it is 0.
documents() {
	awk -v want="$1" '
		function flush() { if (pull == want) printf "%s", text; text = ""; pull = 0 }
		/^---$/ { flush() }
		/^  name: atoll-controller-manager-pull$/ { pull = 1 }
		{ text = text $0 "\n" }
		END { flush() }' <<<"$chart"
}

cat >"$out/atoll.yaml" <<EOF
# Generated from deploy/chart by \`make generate\`. DO NOT EDIT.
# Apply deploy/crds first, and put your own image in place of the placeholder: see docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: atoll-system
  labels:
    app.kubernetes.io/name: atoll
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
$(documents 0)
EOF

cat >"$out/pull/rights.yaml" <<EOF
# Generated from deploy/chart by \`make generate\`. DO NOT EDIT.
# For a host with Pull members. Before Kubernetes 1.30 the policy fails and the rights are unconfined: see docs/install.md.
$(documents 1)
EOF
