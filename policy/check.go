package policy

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
)

// A Problem is an error in a policy file, or with Warning set, something that is valid but
// probably not what its author meant. Its strings are safe to print.
type Problem struct {
	Position
	Warning bool
	Message string
	Hint    string // what to do about it; may be empty
}

// String returns "file:line:column: message", with the hint after it.
func (p Problem) String() string {
	s := fmt.Sprintf("%s:%d:%d: %s", text.Safe(p.File), p.Line, p.Column, p.Message)
	if p.Hint != "" {
		s += "; " + p.Hint
	}
	return s
}

// An Error holds the problems that make a policy unusable.
type Error struct {
	Problems []Problem
}

// Error gives the first problem and the way out.
func (e *Error) Error() string {
	first := e.Problems[0]
	s := first.String()
	if more := len(e.Problems) - 1; more > 0 {
		s += " (and " + text.Plural(int64(more), "more problem") + ")"
	}
	return s + fmt.Sprintf("\nSee it all with: rmguard policy check %[1]s\nRepair it with:  rmguard policy edit %[1]s", text.Word(first.File))
}

// errorsIn returns the problems that are not warnings as an *Error, or nil.
func errorsIn(problems []Problem) error {
	errs := slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Warning })
	if len(errs) == 0 {
		return nil
	}
	return &Error{errs}
}

// Accounts tells [Check] which names exist. With a nil function, every name does.
type Accounts struct {
	HasUser, HasGroup func(name string) bool
}

// Check returns every error and warning of a file's content, in order of position. It also warns
// of what does not fit this machine, such as a rule that matches nothing, so it looks at the disk.
func Check(name string, data []byte, accounts Accounts) []Problem {
	p := newPolicy(os.Getenv)
	return p.add(name, data, namedFile, &machineCheck{p.OnDisk(), accounts})
}

// A machineCheck compares a file with this machine. A nil one does nothing.
type machineCheck struct {
	disk *Disk
	Accounts
}

func (m *machineCheck) rule(r *Rule, path yamlform.Value) {
	if m == nil {
		return
	}
	found, hidden := false, ""
	m.disk.eachMatch(r.paths, func(_, path string, sure bool) bool {
		found = sure
		if !sure {
			hidden = path
		}
		return !sure
	})
	switch quoted := yamlform.Quote(r.Path); {
	case !found && hidden != "":
		path.Warn(quoted+" could not be checked: "+text.Quote(hidden)+" is unreadable or does not answer", "check its permissions and its mount")
	case !found:
		path.Warn(quoted+" matches nothing on this machine", "check its spelling and letter case, and that its share is mounted")
	case !(&linkSearch{reader: m.disk.reader}).search(r):
		path.Warn(quoted+" spans so many folders that it slows each rm, and links in only the first "+text.Count(maxLinkSearch)+" are followed", "guard a folder higher up, with fewer wildcards")
	}
}

func (m *machineCheck) account(v yamlform.Value, name string) {
	if _, err := strconv.ParseUint(name, 10, 32); m == nil || err == nil {
		return
	}
	kind, exists := "user", m.HasUser
	if v.Key == "groups" {
		kind, exists = "group", m.HasGroup
	}
	if exists != nil && !exists(name) {
		v.Warn("unknown "+kind+" "+yamlform.Quote(name)+" on this machine", "check its spelling and letter case, or write the numeric id")
	}
}

func (m *machineCheck) file(v yamlform.Value, path string) {
	if m == nil || path == "" {
		return
	}
	reader := m.disk.loadReader()
	reader.access = withAutomounts
	if _, found := reader.firstMatch("/", literalPattern(path), true); !found {
		v.Warn(yamlform.Quote(path)+" does not exist on this machine", "check its spelling, or create it")
	}
}
