// Package typed explains a command by the line that a person typed: what each
// glob matched, which variable was empty, where a space slipped in.
//
// The line comes from the shell hooks and is only ever shown. It is believed
// only if its words account for the command's real arguments; otherwise there
// is no explanation. Nothing in it is run, and no verdict depends on it.
package typed

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
)

// Variable is where the hooks put three things, with a space between them: the
// shell's process id, the line's empty variables with a comma after each, and the line.
const Variable = "RMGUARD_TYPED"

const maxLine = 16 << 10

// Explain returns the lines for "You typed", or nil if the shell handed over no
// line that fits cmd. The lines hold the person's bytes, unescaped.
func Explain(cmd argv.Command) []string {
	shell, rest, _ := strings.Cut(os.Getenv(Variable), " ")
	// With another parent, a script or xargs made the call, and not the line.
	if shell != strconv.Itoa(os.Getppid()) {
		return nil
	}
	empty, line, _ := strings.Cut(rest, " ")
	cwd, err := fsys.Resolve(".")
	if err != nil {
		return nil
	}
	return ExplainLine(line, cwd, cmd, strings.Split(empty, ",")...)
}

// ExplainLine is Explain for a given line, run in cwd. The caller may name the
// variables that it knows to be empty.
func ExplainLine(line, cwd string, cmd argv.Command, empty ...string) (lines []string) {
	// A fault in an explanation must not cost the person the preview itself.
	defer func() {
		if recover() != nil {
			lines = nil
		}
	}()
	return explain(line, cwd, cmd, empty)
}

func explain(line, cwd string, cmd argv.Command, empty []string) []string {
	if len(line) > maxLine {
		return nil
	}
	file, err := shellsyntax.ParseLine(line)
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file.File) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		a := alignment{source: file.Source, cwd: cwd, empty: empty}
		name := slices.IndexFunc(call.Args, func(word *syntax.Word) bool { return a.namesTool(word, cmd.Tool) })
		if name >= 0 && a.makeSlots(call.Args[name+1:]) && a.align(cmd.Args) {
			return a.describe(file.Text(call), cmd)
		}
	}
	return nil
}
