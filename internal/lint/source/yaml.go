package source

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
)

// maxAliasDepth stops aliases that contain themselves.
const maxAliasDepth = 10

// A pipeline is a GitHub Actions or GitLab CI file.
type pipeline struct {
	*Extract
	text   string
	source *shellsyntax.Source
}

func (e *Extract) pipeline(language, text string) {
	p := pipeline{e, asUTF8(text), shellsyntax.NewSource(text)}
	for decoder := yaml.NewDecoder(strings.NewReader(p.text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			line := 1
			_, _ = fmt.Sscanf(err.Error(), "yaml: line %d", &line) // not every error names a line
			e.Gaps = append(e.Gaps, Gap{p.source.Offset(line, 1), rule.ParseError, strings.TrimPrefix(err.Error(), "yaml: "), "Correct the YAML."})
			return
		case len(document.Content) == 0:
		case language == github:
			p.workflow(document.Content[0])
		default:
			p.gitlab(document.Content[0])
		}
	}
}

// asUTF8 replaces each byte that a YAML parser would reject, so that no offset moves.
func asUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	clean := []byte(text)
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			clean[i] = '_'
		}
	}
	return string(clean)
}

func isKind(node *yaml.Node, kind yaml.Kind) bool { return node != nil && node.Kind == kind }

func followAlias(node *yaml.Node) *yaml.Node {
	if isKind(node, yaml.AliasNode) {
		return node.Alias
	}
	return node
}

// pairs yields a mapping's keys and values, those merged in with << first.
func (p pipeline) pairs(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) { p.visit(followAlias(node), 0, yield) }
}

func (p pipeline) visit(node *yaml.Node, depth int, yield func(string, *yaml.Node) bool) bool {
	if !isKind(node, yaml.MappingNode) || depth > maxAliasDepth || !p.spend(len(node.Content)/4) {
		return true
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value != "<<" {
			continue
		}
		for _, merged := range p.list(node.Content[i+1]) {
			if !p.visit(merged, depth+1, yield) {
				return false
			}
		}
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		if !yield(node.Content[i].Value, followAlias(node.Content[i+1])) {
			return false
		}
	}
	return true
}

// get follows keys down through mappings. It returns nil if one is missing.
func (p pipeline) get(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var found *yaml.Node
		for name, value := range p.pairs(node) {
			if name == key {
				found = value
			}
		}
		node = found
	}
	return node
}

// items flattens nested lists. Anything else is a list of one.
func (p pipeline) items(node *yaml.Node, depth int) (items []*yaml.Node) {
	node = followAlias(node)
	absent := node == nil || node.Tag == "!reference"
	if absent || depth > maxAliasDepth || !p.spend(8) {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, p.items(item, depth+1)...)
	}
	return items
}

func (p pipeline) list(node *yaml.Node) []*yaml.Node { return p.items(node, 0) }

// start returns the offset at which a scalar's text starts.
func (p pipeline) start(node *yaml.Node) int {
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return p.source.Offset(node.Line+1, 1)
	}
	offset := p.source.Offset(node.Line, 1)
	p.spend(node.Column / 16)
	for range node.Column - 1 {
		_, width := utf8.DecodeRuneInString(p.text[offset:])
		offset += width
	}
	return offset
}

// words yields a scalar's text word by word, each with the blanks after it and its offset in
// the file. The parser keeps no positions within a scalar, and folding and escapes move them.
func (p pipeline) words(node *yaml.Node) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		const blanks, lookahead = " \t\n", 512
		offset := p.start(node)
		for text := node.Value; text != ""; {
			n, at := len(upToAny(text, blanks)), offset
			if i := strings.Index(p.text[offset:min(len(p.text), offset+lookahead+n)], text[:n]); i >= 0 {
				at, offset = offset+i, offset+i+n
			}
			rest := strings.TrimLeft(text[n:], blanks)
			if !yield(text[:len(text)-len(rest)], at) {
				return
			}
			text = rest
		}
	}
}
