package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// configMap is four lines of YAML.
func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func jsonConfigMap(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

// secret is five lines, the last of which opens its values.
const (
	secret   = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n"
	password = "hunter2"
)

func utf16LE(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func read(text string) ([]Object, error) { return Read("f", strings.NewReader(text)) }

func summary(objects []Object) string {
	var words []string
	for _, object := range objects {
		words = append(words, object.GetName()+"@"+object.Source)
	}
	return strings.Join(words, " ")
}

var a, b = configMap("a"), configMap("b")

var goodStreams = map[string]struct{ text, want string }{
	"empty documents":  {"# top\n---\n---\n" + a + "--- # next\n# nothing\n---\nnull\n---#x\n" + b + "---", "a@f:4 b@f:13"},
	"CRLF and a mark":  {"\uFEFF" + strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"), "a@f:1 b@f:6"},
	"marks after cat":  {a + "---\n\uFEFF" + b, "a@f:1 b@f:6"},
	"UTF-16":           {utf16LE(a + "---\r\n" + b), "a@f:1 b@f:6"},
	"end markers":      {"%YAML 1.1\n---\n" + a + "...\n---\n" + b, "a@f:3 b@f:9"},
	"a generated name": {"apiVersion: v1\nkind: Pod\nmetadata: {generateName: x}", "@f:1"},
	"flow style":       {"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "a@f:1"},
	"a JSON stream":    {"\t" + jsonConfigMap(`\u0061`) + "\n\n" + jsonConfigMap("b"), "a@f:1 b@f:3"},
	"JSON, then YAML":  {jsonConfigMap("a") + "\n---\n" + b, "a@f:1 b@f:3"},
	"a JSON list":      {"\n{\"kind\": \"List\", \"items\": [\n" + jsonConfigMap("a") + ",\n" + jsonConfigMap("b") + "]}", "a@f:3 b@f:4"},
	"a typed list":     {"apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n", "a@f:4 b@f:5"},
	"an empty list":    {"apiVersion: v1\nkind: List\nitems:\n---\n" + a, "a@f:5"},
	"not a list":       {"apiVersion: x.io/v1\nkind: AllowList\nmetadata: {name: a}\n", "a@f:1"},
	"a marker in text": {a + "data:\n  x: |\n    ---\n    kind: Pod\n", "a@f:1"},
	"braces in text":   {a + "data:\n  x: '{{ $labels.pod }}'\n  y: is {{ $value }}\n  z: |\n    {{- if .x }}\n", "a@f:1"},
}

func TestRead(t *testing.T) {
	for name, c := range goodStreams {
		if objects, err := read(c.text); err != nil || summary(objects) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, summary(objects), err, c.want)
		}
	}
}

func TestScalarsAreKubectls(t *testing.T) {
	objects, err := read(a + "base: &b {k: 1}\nspec: {<<: *b, mode: 0644, flag: yes, text: 'no', day: 2024-01-02, big: 9007199254740993, f: 1.5, 80: x, d: 1, d: 2}")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"k": int64(1), "mode": int64(420), "flag": true, "text": "no", "day": "2024-01-02",
		"big": int64(9007199254740993), "f": 1.5, "80": "x", "d": int64(2),
	}
	if got := objects[0].Object["spec"]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func aliasBomb() string {
	text := "l0: &l0 [" + password + "]\n"
	for n := 1; n < 12; n++ {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", n, strings.Repeat(fmt.Sprintf("*l%d,", n-1), 10))
	}
	return text
}

var badStreams = map[string]struct{ text, want string }{
	"indentation":       {a + "---\n" + secret + "  x: y\n z: " + password, "f:12: invalid YAML"},
	"a tab":             {secret + "  x: y\n\tz: " + password, "f:7: invalid YAML"},
	"a pasted fence":    {"```yaml\n" + a + "```", "f:1: invalid YAML: found character that cannot start any token (remove the Markdown fence)"},
	"a second colon":    {"a: b: " + password, "f:1: invalid YAML"},
	"an open quote":     {secret + "  x: \"" + password + "\n  y: z\n", "f:6: invalid YAML"},
	"an open bracket":   {secret + "  x: [" + password + "\n  y: z\n", "f:6: invalid YAML"},
	"a star":            {secret + "  x: *" + password, "f:6: invalid YAML: an alias"},
	"a control code":    {secret + "  x: \x01" + password, "f:6: invalid YAML"},
	"a tag":             {secret + "  x: !!int " + password, "f:1: the document holds"},
	"a null key":        {secret + "  ~: " + password, "f:1: the document holds"},
	"a code page":       {secret + "  x: \xe9" + password, "f:6: line 6 is neither"},
	"broken JSON":       {jsonConfigMap("a") + "\n{\n\"x\": " + password + "}", "f:3: invalid JSON"},
	"cut-off JSON":      {"{\n\"x\": \"" + password, "f:2: invalid JSON"},
	"a templated value": {secret + "  x: {{ " + password + " }}", "f:6: this looks like an unrendered template"},
	"a template action": {"{{- if .Values.on }}\n" + a + "{{- end }}", "f:1: this looks like an unrendered template"},
	"an inner action":   {a + "  labels:\n    {{- include \"x\" . | nindent 4 }}\n", "f:6: this looks like an unrendered template"},
	"a templated name":  {configMap("x-{{ .Release.Name }}"), "f:1: metadata.name: this looks like an unrendered"},
	"a templated image": {"apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{image: 'x:${TAG}'}]}", "f:1: a container's image"},
	"a lost marker":     {a + b, `f:6: the document has a second "kind"`},
	"a stray marker":    {a + "---\ndata: {}\n", "f:6: this is not a Kubernetes object"},
	"no name":           {"kind: List\nitems:\n- {apiVersion: v1, kind: Pod}", "f:3: the object has no metadata.name"},
	"on a marker":       {a + "--- " + password, "f:5: invalid YAML: kubectl takes only a comment"},
	"after an end":      {a + "...\n" + b, "f:6: invalid YAML"},
	"unmarked UTF-16":   {utf16LE(a)[2:], "f:1: it holds NUL bytes"},
	"no kind":           {"apiVersion: v1\nmetadata: {name: x}", "f:1: the object has no kind"},
	"a numeric space":   {a + "  namespace: 7", "f:1: metadata.namespace must be text"},
	"a boolean label":   {a + "  labels: {x: yes}", `f:1: metadata.labels["x"] must be text`},
	"deep YAML":         {"x: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "f:1: nested over the limit"},
	"deep JSON":         {strings.Repeat("[", 300) + strings.Repeat("]", 300), "f:1: nested over the limit"},
	"bottomless JSON":   {strings.Repeat("[", 20000), "f:1: nested over the limit"},
	"an alias loop":     {"x: &x [*x]", "f:1: nested over the limit"},
	"an alias bomb":     {aliasBomb(), "f:7: aliases expand over the limit"},
	"nothing":           {"# only a comment\n---\n", "f holds no Kubernetes objects"},
}

func TestReadRefuses(t *testing.T) {
	for name, c := range badStreams {
		if _, err := read(c.text); err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v, want %q and no secret", name, err, c.want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessStreamIsRefused(t *testing.T) {
	if _, err := Read("f", endless{}); !errors.Is(err, errLimit) {
		t.Errorf("got %v", err)
	}
}

func TestTooManyValuesAreRefusedBeforeTheyAreParsed(t *testing.T) {
	for want, text := range map[string]string{
		"f:6: the document's values": a + "---\n" + b + "x: [" + strings.Repeat("a,", MaxDocumentValues) + "@",
		"f: its values":              "[" + strings.Repeat("1,", MaxFileValues) + "@",
	} {
		if _, err := read(text); !errors.Is(err, errLimit) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range goodStreams {
		f.Add(c.text)
	}
	for _, c := range badStreams {
		f.Add(c.text)
	}
	located := regexp.MustCompile(`^f(:[1-9]\d*: |: | holds no)`)
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := read(text)
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("the error does not say where: %v", err)
		}
		for _, object := range objects {
			// DeepCopy panics on any value that JSON does not decode to.
			if c := object.DeepCopy(); c.GetName()+c.GetGenerateName() == "" || c.GetKind() == "" || c.GroupVersionKind().Version == "" {
				t.Fatalf("an object with no identity: %v", c)
			}
		}
	})
}
