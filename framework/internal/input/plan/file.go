package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/internal/textfile"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

const maxFileBytes = 1 << 20

// List is a YAML list that may also be written as its only item.
type List[T any] []T

// UnmarshalYAML reads a list or one item.
func (l *List[T]) UnmarshalYAML(node *yaml.Node) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	*l = make(List[T], len(items))
	for n, item := range items {
		if item.ShortTag() == "!!null" || item.Kind == yaml.MappingNode {
			return fmt.Errorf("line %d: expected text, as its flag takes it; quote it if it holds a colon, or begin several lines with |", item.Line)
		}
		if err := item.Decode(&(*l)[n]); err != nil {
			return fmt.Errorf("line %d: %w", item.Line, err)
		}
	}
	return nil
}

// Load reads a plan file over base. Its relative paths begin at the file's folder.
func Load(path string, base Plan) (Plan, error) {
	file, err := os.Open(path)
	if err != nil {
		return Plan{}, fmt.Errorf("reading the plan: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err == nil {
		base.WorkDir = ""
		base, err = Parse(data, base)
	}
	if err == nil && !filepath.IsAbs(base.WorkDir) {
		base.WorkDir, err = filepath.Abs(filepath.Join(filepath.Dir(path), base.WorkDir))
	}
	if err != nil {
		return Plan{}, fmt.Errorf("the plan %s: %w", path, err)
	}
	for n := range base.Install {
		base.Install[n].Place = path + base.Install[n].Place
	}
	return base, nil
}

// Parse reads a plan's text over base.
func Parse(data []byte, base Plan) (Plan, error) {
	if len(data) > maxFileBytes {
		return Plan{}, errors.New("it is larger than 1 MiB")
	}
	data, err := textfile.ToUTF8(data)
	if err != nil {
		return Plan{}, err
	}
	var header struct {
		SchemaVersion int         `yaml:"schemaVersion"`
		Workers       *int        `yaml:"workers"`
		Install       []yaml.Node `yaml:"install"`
	}
	if yaml.Unmarshal(data, &header) == nil && header.SchemaVersion > SchemaVersion {
		return Plan{}, fmt.Errorf("it has schemaVersion %d, and this skewwalk reads up to %d", header.SchemaVersion, SchemaVersion)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&base); errors.Is(err, io.EOF) {
		return Plan{}, errors.New("it is empty")
	} else if err != nil {
		return Plan{}, explain(err, data)
	}
	base.WorkersGiven = base.WorkersGiven || header.Workers != nil
	// The decoder passes over an empty item.
	items := slices.DeleteFunc(header.Install, func(item yaml.Node) bool { return item.ShortTag() == "!!null" })
	for n, item := range items[:min(len(items), len(base.Install))] {
		base.Install[n].Place = fmt.Sprintf(":%d", item.Line)
	}
	for {
		var extra yaml.Node
		if err := decoder.Decode(&extra); errors.Is(err, io.EOF) {
			return base, nil
		} else if err != nil {
			return Plan{}, explain(err, data)
		}
		if extra.Content[0].ShortTag() != "!!null" {
			return Plan{}, fmt.Errorf("line %d: a plan is one YAML document", extra.Content[0].Line)
		}
	}
}

var (
	unknownField = regexp.MustCompile(`field (.*) not found in type (\S+)`)
	notAList     = regexp.MustCompile(`cannot unmarshal .* into \[\]\S+$`)
	notAMap      = regexp.MustCompile(`cannot unmarshal .* into (map\[|plan\.|clusters\.)\S+$`)
)

// explain rewrites the decoder's talk of Go types.
func explain(err error, data []byte) error {
	var wrong *yaml.TypeError
	if !errors.As(err, &wrong) {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: ") + textfile.LikelyCause(data))
	}
	sections := []reflect.Type{
		reflect.TypeFor[Plan](), reflect.TypeFor[KindOptions](), reflect.TypeFor[Probes](), reflect.TypeFor[HTTPProbe](),
		reflect.TypeFor[Entry](), reflect.TypeFor[Chart](), reflect.TypeFor[Upgrade](), reflect.TypeFor[Waiver](),
		reflect.TypeFor[VerifyOptions](), reflect.TypeFor[clusters.ComponentTuning](),
	}
	message := strings.NewReplacer("time.Duration", "a duration such as 90s", "plan.Plan", "a plan's fields",
		"into int", "into a number; write it without quotes").Replace
	found := unknownField.FindStringSubmatch(wrong.Errors[0])
	for _, section := range sections {
		if found != nil && section.String() == found[2] {
			hint := fmt.Sprintf("unknown field %q; the fields here are %s", found[1], strings.Join(fieldsOf(section), ", "))
			if found[1] == "apiVersion" && section == reflect.TypeFor[Plan]() {
				hint = `unknown field "apiVersion": this is a manifest and not a plan, so give it with -f`
			}
			return errors.New(strings.Replace(wrong.Errors[0], found[0], hint, 1))
		}
	}
	text := notAList.ReplaceAllString(wrong.Errors[0], `expected a list: begin each item with "- "`)
	return errors.New(notAMap.ReplaceAllString(message(text), "expected fields, each as NAME: VALUE"))
}

func fieldsOf(section reflect.Type) []string {
	var names []string
	for field := range section.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch name {
		case "-":
		case "":
			names = append(names, fieldsOf(field.Type)...)
		default:
			names = append(names, name)
		}
	}
	return names
}

// Marshal returns the plan as a file that Load reads back. The file is kept beside
// the reports, so it names a variable in place of each credential.
func (p Plan) Marshal(known *secrets.Set) ([]byte, error) {
	var text bytes.Buffer
	p = p.withoutCredentials(known)
	if hidden := p.hiddenValues(); len(hidden) > 0 {
		text.WriteString("# To repeat this run, set these variables to the values that were left out:\n")
		text.WriteString(textutil.Indent(strings.Join(hidden, "\n"), "#   ") + "\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(p), encoder.Close())
	return text.Bytes(), err
}

// Path returns where one of the plan's paths leads.
func (p Plan) Path(path string) string {
	if path == Stdin || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.WorkDir, path)
}
