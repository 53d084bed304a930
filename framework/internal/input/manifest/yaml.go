package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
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

var (
	startMarker = regexp.MustCompile(`^\x{FEFF}?---(\s|#|$)`)
	endMarker   = regexp.MustCompile(`^\.\.\.\s*(#.*\s*)?$`)
	preamble    = regexp.MustCompile(`^(%|\s*(#|$))`)
)

// split cuts at document markers, as kubectl does, so that an anchor reaches no
// further than its document.
func split(text []byte) []chunk {
	var chunks []chunk
	ended, begun, number := true, false, 0
	for line := range bytes.Lines(text) {
		number++
		marker := startMarker.Match(line)
		if ended || marker && begun {
			chunks = append(chunks, chunk{[]byte("\n"), number})
			begun = false
		}
		current := &chunks[len(chunks)-1]
		// Files that were joined with cat have a byte order mark where each began.
		if marker || len(current.text) <= len("\n---\n") {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if ended = endMarker.Match(line); ended {
			continue
		}
		if marker && bytes.HasPrefix(line, []byte("---#")) {
			line = []byte("---\n")
		}
		begun = begun || !preamble.Match(line)
		current.text = append(current.text, line...)
	}
	return chunks
}

// parseYAML parses each document twice: as a tree, which has lines and leaves
// aliases unexpanded, and then with kubectl's library, for which "yes" is true
// and 0644 is octal.
func parseYAML(text []byte) ([]document, *lineError) {
	var documents []document
	check := &treeCheck{}
	for _, c := range split(text) {
		root, err := parseTree(c.text)
		if err != nil {
			return nil, c.syntaxProblem(err)
		}
		if root == nil {
			continue
		}
		if problem := check.document(root); problem != nil {
			return nil, &lineError{c.fileLine(problem.line), problem.err}
		}
		doc := document{line: c.fileLine(root.Line)}
		converted, err := kubeyaml.YAMLToJSON(c.text)
		if err == nil {
			err = kubejson.Unmarshal(converted, &doc.value)
		}
		if err != nil {
			return nil, &lineError{doc.line, conversionError(err)}
		}
		for _, item := range itemNodes(root) {
			doc.itemLines = append(doc.itemLines, c.fileLine(item.Line))
		}
		if doc.value != nil {
			documents = append(documents, doc)
		}
	}
	return documents, nil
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
	switch err := decoder.Decode(&second); {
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
		if t.aliasGrowth += costOfNode + len(node.Value); t.aliasGrowth > MaxAliasGrowth {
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
		if problem := t.node(child, depth+1, via); problem != nil {
			return problem
		}
	}
	return nil
}
