package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kubeyaml "sigs.k8s.io/yaml"
)

// chunk is the text of one document, behind an added empty line, because the
// YAML libraries leave line 0 out of their errors.
type chunk struct {
	text []byte
	// firstLine is the file's number for the line after the added one.
	firstLine int
}

// fileLine converts a line of text, counted from 1.
func (c chunk) fileLine(line int) int { return c.firstLine + max(0, line-2) }

var onlyDirectives = regexp.MustCompile(`^(\s*(#.*|%YAML .*)?\n)*$`)

// parseYAML cuts the text into documents with kubectl's reader, counting lines.
func parseYAML(text []byte) ([]document, *lineError) {
	// Files that were joined with cat have a byte order mark where each began.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	var documents []document
	check := &treeCheck{}
	for line := 1; ; {
		raw, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, separatorProblem(text)
		}
		c := chunk{append([]byte("\n"), raw...), line}
		line += bytes.Count(raw, []byte("\n")) + 1 // The reader drops the separator that ends a document.
		doc, problem := c.parse(check)
		if problem != nil {
			return nil, problem
		}
		if doc.value != nil {
			documents = append(documents, doc)
		}
	}
}

// parse takes the document's value from kubectl's library, for which "yes" is true and 0644 is octal.
func (c chunk) parse(check *treeCheck) (document, *lineError) {
	if onlyDirectives.Match(c.text) {
		return document{}, nil
	}
	doc, problem := c.locate(check)
	if problem != nil {
		return document{}, problem
	}
	converted, err := kubeyaml.YAMLToJSON(c.text)
	if err == nil {
		err = kubejson.Unmarshal(converted, &doc.value)
	}
	if err != nil {
		return document{}, &lineError{doc.line, conversionError(err)}
	}
	return doc, nil
}

// locate finds the lines and enforces the limits, on a tree whose aliases are not expanded.
func (c chunk) locate(check *treeCheck) (document, *lineError) {
	if countValues(c.text) > MaxDocumentValues {
		return document{}, &lineError{c.firstLine, fmt.Errorf("the document's values number %w of %d: split it", errLimit, MaxDocumentValues)}
	}
	root, err := parseTree(c.text)
	if err != nil {
		return document{}, c.syntaxProblem(err)
	}
	if root == nil {
		return document{}, nil
	}
	problem := check.document(root)
	if problem != nil {
		return document{}, &lineError{c.fileLine(problem.line), problem.err}
	}
	doc := document{line: c.fileLine(root.Line)}
	for _, item := range itemNodes(root) {
		doc.itemLines = append(doc.itemLines, c.fileLine(item.Line))
	}
	return doc, nil
}

// parseTree reads to the end, or whatever follows a flow mapping would be lost.
func parseTree(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err := decoder.Decode(&second)
	switch {
	case err == nil:
		return nil, fmt.Errorf("yaml: line %d: a document begins after an unusual line break", second.Line)
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return first.Content[0], nil
}

func itemNodes(root *yaml.Node) []*yaml.Node {
	if root.Kind == yaml.SequenceNode {
		return root.Content
	}
	for n := 0; n+1 < len(root.Content); n += 2 {
		if root.Content[n].Value == "items" {
			return root.Content[n+1].Content
		}
	}
	return nil
}

// treeCheck enforces the limits over one file, before anything is expanded.
type treeCheck struct{ aliasGrowth int }

func (t *treeCheck) document(root *yaml.Node) *lineError {
	// Deeper down, the last of two equal keys wins, as in kubectl. Here that
	// would drop a whole object.
	seen := map[string]bool{}
	for n := 0; root.Kind == yaml.MappingNode && n < len(root.Content); n += 2 {
		key := root.Content[n]
		if seen[key.Value] && (key.Value == "kind" || key.Value == "metadata") {
			return &lineError{key.Line, fmt.Errorf("the document has a second %q: is a --- line missing between two objects?", key.Value)}
		}
		seen[key.Value] = true
	}
	return t.node(root, 0, nil)
}

// node checks a subtree. via is the outermost alias through which it was reached.
func (t *treeCheck) node(node *yaml.Node, depth int, via *yaml.Node) *lineError {
	const costOfNode = 8
	if via != nil {
		t.aliasGrowth += costOfNode + len(node.Value)
		if t.aliasGrowth > MaxAliasGrowth {
			return &lineError{via.Line, fmt.Errorf("aliases expand %w of %d MiB", errLimit, MaxAliasGrowth>>20)}
		}
	}
	if depth > MaxDepth {
		return &lineError{node.Line, errTooDeep}
	}
	if node.Kind == yaml.AliasNode {
		if via == nil {
			via = node
		}
		return t.node(node.Alias, depth+1, via)
	}
	for n, child := range node.Content {
		// To YAML, {{ x }} is a mapping whose key is a mapping.
		if node.Kind == yaml.MappingNode && n%2 == 0 && child.Kind == yaml.MappingNode {
			return &lineError{child.Line, errTemplate}
		}
		problem := t.node(child, depth+1, via)
		if problem != nil {
			return problem
		}
	}
	return nil
}
