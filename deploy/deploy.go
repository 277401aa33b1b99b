// Package deploy holds the manifests that install Atoll on a host.
package deploy

import "embed"

// Manifests has the CRDs in crds/, the rights for Pull members in manifests/pull/rights.yaml, and all else in
// manifests/atoll.yaml. They are the chart with its default values, in the namespace atoll-system, and with a
// placeholder for the image.
//
//go:embed crds/*.yaml manifests/atoll.yaml manifests/pull/rights.yaml
var Manifests embed.FS
