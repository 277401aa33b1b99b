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

	// FieldManager is the name under which Atoll writes.
	FieldManager = "atoll"
)
