package yamlform

import (
	"errors"
	"io"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Open parses a file of one YAML document. If ok is false, the form's Problems say why.
func Open(data []byte) (f *Form, root Value, ok bool) {
	f = &Form{}
	fail := func(p Problem) (*Form, Value, bool) {
		f.add(p)
		return f, Value{}, false
	}
	if len(data) > MaxBytes {
		return fail(Problem{1, 1, false, "the file is larger than 1 MiB", "check that it is the right file, and use wildcards in place of long lists"})
	}
	src := Normalize(data)
	if p, bad := badCharacter(src); bad {
		return fail(p)
	}
	if endsInHalfCharacter(data, src) {
		return fail(Problem{strings.Count(src, "\n") + 1, 1, false, "the file ends in half a UTF-16 character", "check that it is whole, and save it with the UTF-8 encoding"})
	}
	docs, err := documents(src)
	switch {
	case err != nil:
		for _, p := range syntaxProblems(src, err) {
			f.add(p)
		}
		return f, Value{}, false
	case len(docs) == 0:
		return fail(Problem{1, 1, false, "the file is empty, or holds only comments", "start it with version: 1, or remove it"})
	case len(docs) > 1:
		return fail(Problem{docs[1].Line, 1, false, "a second YAML document starts here", `remove the "---" and join the two, or use two files`})
	}
	f.root = docs[0].Content[0]
	return f, f.value("", nil, f.root), true
}

// documents parses src, and leaves out the empty documents that a stray "---" makes.
func documents(src string) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	for dec := yaml.NewDecoder(strings.NewReader(src)); ; {
		doc := new(yaml.Node)
		if err := dec.Decode(doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && (doc.Content[0].Tag != "!!null" || doc.Content[0].Value != "") {
			docs = append(docs, doc)
		}
	}
}

// syntaxProblems explains why src does not parse. The library stops at the first fault, so each
// one that has a sure repair is repaired in a copy, to find the next.
func syntaxProblems(src string, err error) []Problem {
	const most, mostBytes = 10, 64 << 10
	lines := strings.SplitAfter(src, "\n")
	var problems []Problem
	for err != nil && len(problems) < most {
		at := faultyLine(lines, err)
		line := strings.TrimSuffix(lines[at], "\n")
		d := diagnose(line, cause(err))
		if at > 0 && d.repaired == "" && strings.HasPrefix(cause(err), "mapping values") && lacksKey(lines[at-1]) {
			at--
			line = strings.TrimSuffix(lines[at], "\n")
			d = notKeyValue(line)
		}
		problems = append(problems, Problem{at + 1, utf8.RuneCountInString(line[:d.offset]) + 1, false, d.message, d.hint})
		if d.repaired == "" || len(src) > mostBytes {
			break
		}
		lines[at] = d.repaired + "\n"
		_, err = documents(strings.Join(lines, ""))
	}
	return problems
}

// cause strips the library's prefix and line number.
func cause(err error) string {
	s := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(s, "line ") {
		_, s, _ = strings.Cut(s, ": ")
	}
	return s
}

// faultyLine returns the index of the first line with which the file fails as it does whole.
// The library names no line, or that of the enclosing block, or the one before it.
func faultyLine(lines []string, whole error) int {
	return sort.Search(len(lines)-1, func(i int) bool {
		_, err := documents(strings.Join(lines[:i+1], ""))
		return err != nil && cause(err) == cause(whole) && (err.Error() == whole.Error() || !strings.Contains(cause(err), "','"))
	})
}
