package check

import (
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A kind says what a program can do to files.
type kind int

const (
	anything     kind = iota
	reads             // nothing, whatever its arguments
	controlsFlow      // nothing with these arguments, but the rest of the line may depend on it
	creates           // it adds names, and replaces none
	copies            // it writes the names that its operands give
)

// classify knows a short list of standard programs. All others can do anything.
func classify(args []string) kind {
	if len(args) == 0 {
		return controlsFlow
	}
	if !wrapper.Installed(args[0]) {
		return anything
	}
	harmlessIf := func(ok bool, k kind) kind {
		if ok {
			return k
		}
		return anything
	}
	switch name, args := path.Base(args[0]), args[1:]; name {
	case "b2sum", "basename", "cat", "cksum", "clear", "cmp", "comm", "cut", "date", "df", "diff", "dirname", "du", "echo", "egrep",
		"false", "fgrep", "grep", "groups", "head", "hostname", "id", "ls", "md5sum", "nl", "od", "printenv", "printf", "ps",
		"pwd", "readlink", "realpath", "rev", "seq", "sha1sum", "sha256sum", "sha512sum", "sleep", "stat", "tac", "tail", "tr",
		"true", "type", "uname", "wc", "which", "whoami", ":":
		return reads
	case "[", "break", "cd", "continue", "exit", "popd", "pushd", "set", "shopt", "test", "unset":
		return controlsFlow
	case "wait":
		return harmlessIf(len(args) == 0, controlsFlow)
	case "find":
		return harmlessIf(findAction(args) == "", controlsFlow)
	case "sort":
		return harmlessIf(onlyOptions(args, "bdfghkMnrstuVz0123456789,.:"), controlsFlow)
	case "uniq": // Its second operand is overwritten.
		return harmlessIf(onlyOptions(args, "cdiu") && len(operands(args)) < 2, controlsFlow)
	case "git":
		return harmlessIf(len(args) > 0 && args[0] == "status", controlsFlow)
	case "cp":
		return harmlessIf(onlyOptions(args, "afinpRruv") && len(operands(args)) > 1, copies)
	case "mkdir", "touch":
		return creates
	case "ln":
		return harmlessIf(onlyOptions(args, "nrsTv") && len(operands(args)) > 1, creates)
	}
	return anything
}

// onlyOptions reports whether each option in args is made of letters.
func onlyOptions(args []string, letters string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool { return program.IsOption(arg) && strings.Trim(arg[1:], letters) != "" })
}

// operands returns the arguments that are not options. An option's value counts as one, which errs towards doubt.
func operands(args []string) (names []string) {
	for _, i := range program.Parse("", args).Operands {
		names = append(names, args[i])
	}
	return names
}

// findAction returns the first word that may make find change files, wherever it stands.
func findAction(args []string) string {
	if i := slices.IndexFunc(args, program.FindChangesFiles); i >= 0 {
		return args[i]
	}
	return ""
}

func whyNotHarmless(args []string) string {
	if action := findAction(args); path.Base(args[0]) == "find" && action != "" {
		return "what find " + action + " acts on is known only by running it"
	}
	return "what " + text.Word(args[0]) + " does to files is not known"
}

// judgeCreation notes the names that mkdir, touch or ln would add.
func (j *judge) judgeCreation(s *Step) (made []change) {
	tool, names := path.Base(s.Args[0]), operands(s.Args[1:])
	if tool == "ln" {
		names = names[len(names)-1:]
	}
	for _, name := range names {
		// Where the name lands matters only if a link or a move has changed the way there.
		s.dependencies.written = append(s.dependencies.written, s.absolute(name))
		r := j.history.resolve(s.absolute(name))
		switch {
		case tool == "ln":
			made = append(made, change{r.end, placed})
		case len(r.missing) == 0 && tool == "touch":
			made = append(made, change{r.end, written})
		default:
			for _, path := range r.missing {
				made = append(made, change{path, written})
			}
		}
	}
	return made
}

func (s *Step) absolute(name string) string { return fsys.JoinIfRelative(s.Dir, name) }

// judgeCopy notes the names that a plain cp would write. One that would overwrite
// something protected, or merge folders, is unknown.
func (j *judge) judgeCopy(s *Step) (made []change) {
	names := operands(s.Args[1:])
	destination := s.absolute(names[len(names)-1])
	into, _ := fsys.Follow(destination)
	for _, name := range names[:len(names)-1] {
		source, target := s.absolute(name), destination
		if _, base := fsys.Split(source); into.IsDir() {
			target = fsys.Join(destination, base)
		}
		s.dependencies.tested = append(s.dependencies.tested, source, target)
		st, _ := fsys.Lstat(source)
		// BSD's cp takes a trailing slash to mean the folder's contents.
		copiesContents := into.IsDir() && strings.HasSuffix(name, "/")
		if !st.IsRegular() && (copiesContents || fsys.Exists(target)) {
			s.markUnknown("what cp would overwrite at " + text.Word(target) + " is not followed")
		}
		s.markUnknown(j.whyOverwriteIsUnknown("cp", target))
		made = append(made, change{j.history.resolve(target).end, arrivalKind(st)})
	}
	s.markUnknown(j.whyUserMayDiffer(s))
	return made
}
