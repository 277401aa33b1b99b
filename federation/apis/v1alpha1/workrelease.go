package v1alpha1

// FeatureHooks is in a Work's spec.features if the Work has a release.
const FeatureHooks = "Hooks"

// FeatureAddons is in a Work's spec.features if its source is a FederatedAddon.
const FeatureAddons = "Addons"

// WorkRelease identifies one version of a workload's manifests. Hooks run at most once for it.
type WorkRelease struct {
	// digest is an opaque digest of the manifests.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`

	// base is the digest of the manifests without the member's overrides.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Base string `json:"base,omitempty"`

	// earlier lists the values of base that the workload has had before, oldest first. A member learns
	// from it that going to one of them is a rollback, even if it has never had that release.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=64
	Earlier []string `json:"earlier,omitempty"`

	// firstHooks says which hooks run if the member doesn't have the workload yet.
	// +required
	FirstHooks Hooks `json:"firstHooks"`
}

// Hooks selects the hooks that a release runs.
//
// +kubebuilder:validation:Enum=Install;Upgrade;None
type Hooks string

// The values of Hooks.
const (
	HooksInstall Hooks = "Install"
	HooksUpgrade Hooks = "Upgrade"
	HooksNone    Hooks = "None"
)
