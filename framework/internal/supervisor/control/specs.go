package control

// What the runner and the specs agree on beside the socket.
const (
	// EnvBeforeStep is set when survival specs are to act just before a step.
	EnvBeforeStep = "SKEWWALK_BEFORE_STEP"
	// LabelSurvival marks the survival specs, and LabelBeforeStep those that act then.
	LabelSurvival   = "survival"
	LabelBeforeStep = "acts-before-step"
	// LabelAddonPrefix begins the label of a spec that needs an add-on.
	LabelAddonPrefix = "addon:"
	// LabelDependsPrefix comes before a component that a spec depends on.
	LabelDependsPrefix = "depends-on:"
	// UnmetLabel names the report entry of a spec that is skipped because the cluster lacks what its labels ask for.
	UnmetLabel = "unmet label"
	// EvidencePrefix begins the name of a Ginkgo report entry that is evidence.
	EvidencePrefix = "evidence: "
)
