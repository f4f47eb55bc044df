// Package parse works out which commands a shell line would run, here and now.
//
// It reads the line as bash does. It expands variables, braces, tildes and
// globs, and follows cd, assignments, lists, subshells, tests, loops over known
// words, wrappers such as sudo and env, and sh -c. It runs nothing, writes
// nothing and prints nothing, and its work is bounded for any line.
//
// It never guesses: what it cannot follow becomes a [Command] whose Unknown
// says why. Where the way on depends on how a program ends, both ways are taken.
// Aliases, functions and variables that are not exported belong to the person's
// own shell, and are not seen.
//
// Package [github.com/rmguard/rmguard/parse/argv] reads the arguments of rm and mv.
package parse

import (
	"fmt"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A Command is one step that a line would or might take. Its paths are
// absolute but not cleaned, so they may hold links and "..".
type Command struct {
	// Text is the step as it was written.
	Text string
	// Args holds the program's name and its arguments, without wrappers. It is
	// empty for a step that runs no program, such as a bare redirection.
	Args []string
	// Unknown, if not empty, says why the step is not known in full. Args then
	// holds only the first words, if any are certain. Steps that would follow
	// one with no Args may be missing.
	Unknown string

	// Dir is the working directory, free of links. It is empty if not known.
	Dir string
	// Env is the environment, sorted. A value that is not known holds U+FDD0.
	Env []string
	// User is whom a wrapper runs the program as, or empty.
	User string
	// Concurrent reports that later steps may run before this one ends.
	Concurrent bool

	// Writes and Appends are the files that the step's redirections overwrite or add to.
	Writes, Appends []string
	// Listed holds the folders that its globs read, and Tested the paths that cd
	// or a test looked at. All were seen as they are now, and not as the steps
	// before would leave them.
	Listed, Tested []string
	// Empty names the variables that it used and that were empty or unset.
	Empty []string
}

// Line returns the steps of line in order, for a shell in the folder dir with
// the environment env, which has the form of os.Environ. It fails if the line
// does not parse, or is past the parser's limits, or if dir cannot be reached.
func Line(line, dir string, env []string) ([]Command, error) {
	if len(line) > maxCode {
		return nil, fmt.Errorf("the line is longer than the limit of %d MiB", maxCode>>20)
	}
	file, err := shellsyntax.ParseLine(line)
	if err != nil {
		return nil, fmt.Errorf("the line does not parse: %w", err)
	}
	physical, err := fsys.Resolve(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", text.Quote(dir), err)
	}
	sh := shell{run: &run{code: len(line)}, source: file.Source}
	sh.list(newState(physical, env), file.Stmts)
	return sh.commands, nil
}
