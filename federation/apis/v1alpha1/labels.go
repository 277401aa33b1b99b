package v1alpha1

// The ownership labels and annotations that Atoll sets on the objects that it manages in a member.
const (
	// KeyPrefix is the prefix of Atoll's labels and annotations. A source must not set a key with
	// this prefix.
	KeyPrefix = "atoll.dev/"
	// LabelFederation contains the name of the federation that owns the object.
	LabelFederation = KeyPrefix + "federation"
	// AnnotationSource names the source that owns the object, for example
	// "FederatedNamespace/team-a".
	AnnotationSource = KeyPrefix + "source"
	// AnnotationSourceUID contains the UID of the source that last applied the object.
	AnnotationSourceUID = KeyPrefix + "source-uid"
	// AnnotationAdopted is "true" on an object that already existed when Atoll began to manage it.
	AnnotationAdopted = KeyPrefix + "adopted"
	// AnnotationCreated is "true" on a Namespace that Atoll created. Atoll never deletes any other
	// Namespace.
	AnnotationCreated = KeyPrefix + "created"
	// AnnotationInitialGuardrails lists, on a Namespace, the guardrails that its source had when it
	// first reached the member. RoleBindings and workloads wait for them.
	AnnotationInitialGuardrails = KeyPrefix + "initial-guardrails"
	// AnnotationCopiedFrom names a copy's origin on the host, for example "platform/regcred".
	AnnotationCopiedFrom = KeyPrefix + "copied-from"
	// AnnotationSharedWith lists the other sources that use a copy, as comma-separated source=UID
	// pairs.
	AnnotationSharedWith = KeyPrefix + "shared-with"
	// AnnotationEvicted is "true" on the objects that an eviction with the purge mode Never has
	// left in a member.
	AnnotationEvicted = KeyPrefix + "evicted"
	// AnnotationLeftBy names, on a PersistentVolumeClaim, the source and the StatefulSet that left
	// it behind, for example "FederatedWorkload/team-a/shop/db".
	AnnotationLeftBy = KeyPrefix + "left-by"

	// AnnotationImagePullSecrets lists, on a ServiceAccount, the image pull secrets that come from
	// its manifest, separated by commas. Atoll removes no others.
	AnnotationImagePullSecrets = KeyPrefix + "image-pull-secrets"

	// AnnotationRestartedAt contains a workload's spec.restartedAt, on its pod templates. It is not
	// the key that kubectl uses, so that kubectl rollout restart in a member is no drift.
	AnnotationRestartedAt = KeyPrefix + "restarted-at"

	// LabelJoinedAs contains the name of the member, on the objects that atollctl join creates.
	LabelJoinedAs = KeyPrefix + "joined-as"
	// FieldManager is the field manager of Atoll's writes.
	FieldManager = "atoll"
)

// The labels, annotations and finalizer that Atoll reads or sets on objects on the host.
const (
	// LabelCopy must be "true" on a Secret or a ConfigMap before a source can copy it.
	LabelCopy = KeyPrefix + "copy"
	// LabelFederate controls the auto-federation of a Namespace. If it is "true", Atoll maintains a
	// FederatedNamespace for the Namespace. If it is "false", --federate-all-namespaces skips the
	// Namespace. The label never deletes a FederatedNamespace.
	LabelFederate = KeyPrefix + "federate"
	// AnnotationProfiles lists the profiles that an auto-federated Namespace asks for, separated by
	// commas. It adds and removes only profiles that have spec.selfService.
	AnnotationProfiles = KeyPrefix + "profiles"
	// AnnotationRequestedProfiles lists, on a generated FederatedNamespace, the entries of
	// spec.profiles that came from AnnotationProfiles. The Namespace can't remove any other entry.
	AnnotationRequestedProfiles = KeyPrefix + "requested-profiles"
	// AnnotationApproveDeletion approves deletions that a source waits for. Its value is a hold from
	// the source's status, such as status.ledger.hold, or several separated by commas.
	AnnotationApproveDeletion = KeyPrefix + "approve-deletion"
	// AnnotationPreapproveDeletion approves the deletions that a change will cause, and is applied
	// with that change: on a source, a NamespaceProfile or a Cluster. atollctl plan prints its value.
	AnnotationPreapproveDeletion = KeyPrefix + "preapprove-deletion"
	// LabelRevision is "true" on the ControllerRevisions in which Atoll stores the revisions of
	// sources and profiles. AnnotationSource names their owner.
	LabelRevision = KeyPrefix + "revision"
	// FinalizerCleanup keeps a deleted source until Atoll has carried out its deletionPolicy.
	FinalizerCleanup = KeyPrefix + "cleanup"
)
