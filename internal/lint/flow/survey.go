package flow

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/shellword"
	"github.com/rmguard/rmguard/internal/text"
)

// A survey is what one look at a script's tree tells, before any path is followed.
type survey struct {
	assigned   map[string]bool // the variables that it assigns somewhere
	destroys   bool            // it names a destructive tool, even if only in a string
	usesStatus bool            // it reads $?, or returns the last status
	library    bool            // it only defines things, for others to call
}

func surveyOf(file *shellsyntax.File) survey {
	s := survey{assigned: map[string]bool{}, library: !slices.ContainsFunc(file.Stmts, acts)}
	look := func(text string) {
		s.destroys = s.destroys || NamesTool(text)
		s.usesStatus = s.usesStatus || strings.Contains(text, "$?")
	}
	syntax.Walk(file.File, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			look(node.Value)
			s.usesStatus = s.usesStatus || node.Value == "?"
		case *syntax.SglQuoted:
			look(node.Value)
			s.destroys = s.destroys || node.Dollar && strings.Contains(node.Value, `\x`)
		case *syntax.Word:
			if len(node.Parts) > 1 {
				look(joinedText(node.Parts))
			}
		case *syntax.Assign:
			if node.Name != nil && !node.Naked {
				s.assigned[node.Name.Value] = true
			}
		case *syntax.CallExpr:
			if len(node.Args) == 1 {
				name := node.Args[0].Lit()
				s.usesStatus = s.usesStatus || name == "return" || name == "exit"
			}
		}
		return true
	})
	return s
}

// joinedText returns the literal parts of a word without their quotes.
func joinedText(parts []syntax.WordPart) string {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(part.Value)
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			b.WriteString(joinedText(part.Parts))
		}
	}
	return b.String()
}

// NamesTool reports whether text holds the name of a program that destroys files.
func NamesTool(text string) bool {
	if strings.Contains(text, `\`) {
		return NamesTool(strings.ReplaceAll(text, `\`, "")) || NamesTool(strings.ReplaceAll(strings.ReplaceAll(text, `\n`, " "), `\`, " "))
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !shellword.IsNameRune(r) }) {
		switch tool := program.Destroyer(word); {
		case tool == "find", tool == "git": // These are common words, and harmless without "delete" or "clean".
		case tool != "", word == "RM", word == "delete", word == "clean":
			return true
		}
	}
	return false
}

// acts reports whether a top-level statement does more than define something.
func acts(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.FuncDecl, *syntax.DeclClause, *syntax.TestClause:
		return false
	case *syntax.CallExpr:
		return len(cmd.Args) > 0 && !slices.Contains([]string{"set", "shopt", "source", ".", ":", "alias", "umask", "return"}, cmd.Args[0].Lit())
	case *syntax.BinaryCmd:
		return acts(cmd.Y)
	}
	return true
}

// lookalike returns an assigned variable that name may be a misspelling of, or "".
func (s survey) lookalike(name string) (best string) {
	if len(name) < 4 || len(s.assigned) > 500 {
		return ""
	}
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	for other := range s.assigned {
		if nearlyEqual(fold(name), fold(other)) && (best == "" || other < best) {
			best = other
		}
	}
	return best
}

// nearlyEqual allows one letter added, dropped or changed, or two swapped. It measures only
// the part that differs, since that takes quadratic time and a script's names may be of any length.
func nearlyEqual(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 2 && text.EditDistance(a, b) <= 1
}
