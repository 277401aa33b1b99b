#!/usr/bin/env bash
# Prints the plain manifests: the namespace, and the chart with its default values, less the CRDs.
set -euo pipefail
cd "$(dirname "$0")/../.."

cat <<'EOF'
# Generated from deploy/chart by `make generate`. DO NOT EDIT.
# Apply deploy/crds first, and put your own image in place of the placeholder: see docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: atoll-system
  labels:
    app.kubernetes.io/name: atoll
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
EOF
"$(go -C test/tools/helm tool -n helm)" template atoll deploy/chart --namespace atoll-system \
	--set crds.install=false --set image=registry.example.com/atoll:placeholder |
	sed -e '/^# Source: /d' -e '/^$/d'
