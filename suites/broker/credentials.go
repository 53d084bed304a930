package broker

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type credentials map[string]string

// fingerprints stand for credentials in matchers and in stored state, neither of
// which may show a value.
type fingerprints map[string]string

func (c credentials) fingerprints() fingerprints {
	prints := fingerprints{}
	for key, value := range c {
		prints[key] = fmt.Sprintf("sha256:%.6x", sha256.Sum256([]byte(value)))
	}
	return prints
}

func (c credentials) mustEqual(want credentials) {
	GinkgoHelper()
	differing := sets.KeySet(c).Union(sets.KeySet(want))
	maps.DeleteFunc(differing, func(key string, _ sets.Empty) bool { return c[key] == want[key] })
	Expect(c.fingerprints()).To(Equal(want.fingerprints()), "the credentials differ in %v", sets.List(differing))
}

// jenkinsCredentials works out what a binding must yield, without the broker.
func (p *platform) jenkinsCredentials(ctx context.Context, username, password string) credentials {
	GinkgoHelper()
	var frontend corev1.Service
	p.read(ctx, jenkins, &frontend)
	return credentials{
		"username": username, "password": password, "password_base64": base64.StdEncoding.EncodeToString([]byte(password)),
		"address": frontend.Spec.ClusterIP + ":80", "uri": "http://" + jenkinsHost,
	}
}

// generatedPassword reads the password from the provisioned Secret.
func (p *platform) generatedPassword(ctx context.Context) string {
	GinkgoHelper()
	var secret corev1.Secret
	p.read(ctx, jenkins, &secret)
	if !generatedPattern.Match(secret.Data["password"]) {
		Fail(fmt.Sprintf("Expected a generated password that matches %s; the one of %d bytes does not", generatedPattern, len(secret.Data["password"])))
	}
	return string(secret.Data["password"])
}

var generatedPattern = regexp.MustCompile("^" + passwordExpression + "$")
