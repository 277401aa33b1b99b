package v1alpha1

// The marks that Atoll puts on the objects it manages in a member.
const (
	// KeyPrefix starts every label and annotation that belongs to Atoll. A source may set none.
	KeyPrefix = "atoll.dev/"
	// LabelFederation holds the name of the federation that owns the object.
	LabelFederation = KeyPrefix + "federation"
	// AnnotationSource names the source that owns the object, as in "FederatedNamespace/team-a".
	AnnotationSource = KeyPrefix + "source"
	// AnnotationSourceUID holds the UID of the source that last applied the object.
	AnnotationSourceUID = KeyPrefix + "source-uid"
	// AnnotationAdopted is "true" on an object that existed before Atoll took it over.
	AnnotationAdopted = KeyPrefix + "adopted"
	// AnnotationCreated is "true" on a Namespace that Atoll created. No other Namespace is ever deleted.
	AnnotationCreated = KeyPrefix + "created"
	// AnnotationCopiedFrom names the origin of a copy on the host, as in "platform/regcred".
	AnnotationCopiedFrom = KeyPrefix + "copied-from"
	// AnnotationSharedWith lists the further sources that hold a copy, each as source=UID, separated by commas.
	AnnotationSharedWith = KeyPrefix + "shared-with"
	// AnnotationEvicted is "true" on the objects that an eviction under the purge mode Never has left.
	AnnotationEvicted = KeyPrefix + "evicted"

	// FieldManager is the name under which Atoll writes.
	FieldManager = "atoll"
)

// The marks that Atoll reads, or sets, on objects of the host.
const (
	// LabelCopy must be "true" on a Secret or a ConfigMap for sources to copy it.
	LabelCopy = KeyPrefix + "copy"
	// LabelFederate keeps a FederatedNamespace for a Namespace when it is "true", and exempts the Namespace
	// from --federate-all-namespaces when it is "false".
	LabelFederate = KeyPrefix + "federate"
	// AnnotationProfiles lists the profiles of such a Namespace, separated by commas.
	AnnotationProfiles = KeyPrefix + "profiles"
	// AnnotationApproveDeletion approves the held deletion of a source whose status.ledger.hold it repeats.
	AnnotationApproveDeletion = KeyPrefix + "approve-deletion"
	// FinalizerCleanup keeps a source until its deletionPolicy has been carried out.
	FinalizerCleanup = KeyPrefix + "cleanup"
)
