package lint

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/text"
)

// maxIgnoreDistance is how many lines above a finding its comment may stand.
const maxIgnoreDistance = 50

// readIgnores finds the comments "# rmguard: ignore=RULE reason". It goes by the text,
// since they are written alike in every kind of file.
func (f *file) readIgnores() {
	f.ignores = map[int][]rule.Name{}
	n, offset := 0, 0
	for line := range strings.Lines(f.text) {
		n, offset = n+1, offset+len(line)
		before, directive, _ := strings.Cut(line, "rmguard:")
		directive, ok := strings.CutPrefix(strings.TrimSpace(directive), "ignore=")
		before = strings.TrimRight(before, " \t")
		if !ok || !strings.HasSuffix(before, "#") {
			continue
		}
		words := append(strings.Fields(directive), "", "")
		for name := range strings.SplitSeq(words[0], ",") {
			problem := ""
			switch {
			case !rule.Name(name).Exists():
				problem = "there is no rule " + text.Quote(name)
			case words[1] == "":
				problem = "it gives no reason"
			default:
				f.ignores[n] = append(f.ignores[n], rule.Name(name))
				continue
			}
			at := offset - len(line) + len(before) - 1
			f.add(flow.Flaw{Site: flow.Site{Command: at, Operand: at}, Rule: rule.BadIgnore, Severity: rule.Note,
				Message: "this comment silences nothing: " + problem, Fix: "Write: # rmguard: ignore=RULE reason"})
		}
	}
}

// isIgnored looks at the lines of the command that a finding is in, and the comments just above it.
func (f *file) isIgnored(line int, name rule.Name) bool {
	if len(f.ignores) == 0 {
		return false
	}
	continues := func(n int) bool {
		text := strings.TrimSpace(f.source.Line(n))
		return slices.ContainsFunc([]string{`\`, "|", "&&"}, func(end string) bool { return strings.HasSuffix(text, end) })
	}
	isComment := func(n int) bool { return strings.HasPrefix(strings.TrimLeft(f.source.Line(n), " \t@"), "#") }
	first, last := line, line
	for first > line-maxIgnoreDistance && (continues(first-1) || isComment(first-1)) {
		first--
	}
	// A finding about the whole file is on the #! line, above which nothing may stand.
	inHeading := func(n int) bool { return line == 1 && isComment(1) && isComment(n) }
	for last < line+maxIgnoreDistance && (continues(last) || inHeading(last+1)) {
		last++
	}
	for n := first; n <= last; n++ {
		if slices.Contains(f.ignores[n], name) {
			return true
		}
	}
	return false
}
