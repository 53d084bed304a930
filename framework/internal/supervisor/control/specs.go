package control

// What the walker and the specs agree on beside the socket.
const (
	// EnvBeforeStep is set when survival specs are to act just before a step.
	EnvBeforeStep = "SKEWWALK_BEFORE_STEP"
	// LabelBeforeStep marks the survival specs that do.
	LabelBeforeStep = "acts-before-step"
	// LabelAddonPrefix begins the label of a spec that needs an add-on.
	LabelAddonPrefix = "addon:"
	// EvidencePrefix begins the name of a Ginkgo report entry that is evidence.
	EvidencePrefix = "evidence: "
)
