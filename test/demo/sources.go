package main

import "k8s.io/apimachinery/pkg/labels"

const shopManifest = `apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: shop
spec:
  labels: {team: web, tier: silver}
`

const profileManifest = `apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: small
spec:
  manifests:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hard: {pods: "10"}}}
  overrides:
  - placement: {clusterSelector: {matchLabels: {env: prod}}}
    target: {kind: ResourceQuota, name: default}
    patch: {spec: {hard: {pods: "20"}}}
`

const (
	useProfilePatch = `{"spec":{"profiles":["small"]}}`
	profilePatch    = `[{"op":"replace","path":"/spec/overrides/0/patch/spec/hard/pods","value":"30"}]`
)

const shopPatch = `{"spec":{"labels":{"tier":"gold"}}}`

const billingManifest = `apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: billing
spec:
  labels: {team: finance}
`

// paymentsManifest is left for the user to apply.
const paymentsManifest = `apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedNamespace
metadata:
  name: payments
spec:
  placement:
    clusterSelector:
      matchLabels: {env: prod}
`

// The labels that the members must come to have.
var (
	shopLabels        = labels.Set{"team": "web", "tier": "silver"}
	patchedShopLabels = labels.Set{"team": "web", "tier": "gold"}
	billingLabels     = labels.Set{"team": "finance"}
)
