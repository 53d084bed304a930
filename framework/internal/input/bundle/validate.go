package bundle

import (
	"errors"
	"fmt"
	"slices"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// validate says why OLM would install the bundle on no cluster. objects are those beside the CSV.
func (b *Bundle) validate(objects []manifest.Object) error {
	spec := b.CSV.Spec
	if len(spec.InstallStrategy.StrategySpec.DeploymentSpecs) == 0 {
		return errors.New("it has nothing in spec.install.spec.deployments")
	}
	if len(b.modes()) == 0 {
		return errors.New("it supports none of its spec.installModes")
	}
	for _, owned := range spec.CustomResourceDefinitions.Owned {
		n := slices.IndexFunc(objects, func(o manifest.Object) bool {
			return o.GetKind() == "CustomResourceDefinition" && o.GetName() == owned.Name
		})
		if n < 0 {
			return fmt.Errorf("it owns the CRD %s, which the bundle lacks", owned.Name)
		}
		serves := func(version map[string]any) bool {
			return version["name"] == owned.Version && version["served"] == true
		}
		if crd := objects[n].Object; !slices.ContainsFunc(kube.Items(crd, "spec", "versions"), serves) && kube.Text(crd, "spec", "version") != owned.Version {
			return fmt.Errorf("it owns the version %q of the CRD %s, which that does not serve", owned.Version, owned.Name)
		}
	}
	for n, hook := range spec.WebhookDefinitions {
		if err := b.validateWebhook(hook, spec.WebhookDefinitions[:n]); err != nil {
			return fmt.Errorf("OLM would refuse its webhook %s: %w", hook.GenerateName, err)
		}
	}
	return nil
}

func (b *Bundle) validateWebhook(hook operatorsv1alpha1.WebhookDescription, earlier []operatorsv1alpha1.WebhookDescription) error {
	servesIt := func(d operatorsv1alpha1.StrategyDeploymentSpec) bool { return d.Name == hook.DeploymentName }
	onlyAll := []operatorsv1alpha1.InstallModeType{operatorsv1alpha1.InstallModeTypeAllNamespaces}
	switch {
	case !slices.ContainsFunc(b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs, servesIt):
		return fmt.Errorf("the bundle has no Deployment %q", hook.DeploymentName)
	case slices.ContainsFunc(earlier, func(w operatorsv1alpha1.WebhookDescription) bool { return w.GenerateName == hook.GenerateName }):
		return errors.New("another has the same generateName")
	case slices.ContainsFunc(hook.Rules, couldBlockOLM):
		return errors.New("its rules may not match all API groups, OLM's group or webhook configurations")
	case hook.Type == operatorsv1alpha1.ConversionWebhook && !slices.Equal(b.modes(), onlyAll):
		return errors.New("an operator with a conversion webhook may support only AllNamespaces")
	}
	return nil
}

func couldBlockOLM(rule admissionv1.RuleWithOperations) bool {
	return slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, operatorsv1alpha1.GroupName) ||
		slices.Contains(rule.APIGroups, admissionv1.GroupName) && slices.Contains(rule.Resources, "*")
}

// modes returns the install modes that it supports.
func (b *Bundle) modes() (modes []operatorsv1alpha1.InstallModeType) {
	for _, mode := range b.CSV.Spec.InstallModes {
		if mode.Supported {
			modes = append(modes, mode.Type)
		}
	}
	return modes
}

// mode is the one in which it is installed.
func (b *Bundle) mode() operatorsv1alpha1.InstallModeType {
	if slices.Contains(b.modes(), operatorsv1alpha1.InstallModeTypeAllNamespaces) {
		return operatorsv1alpha1.InstallModeTypeAllNamespaces
	}
	return operatorsv1alpha1.InstallModeTypeOwnNamespace
}
