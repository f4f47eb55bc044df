// Package plan works out what a call of rm or mv would do to the disk as it is
// now, and which rules that touches. It changes nothing.
//
// A plan may list more than the command would manage, since permissions and
// answers to prompts are not foreseen. It never lists less.
package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// Kind is what happens to a path.
type Kind int

// The kinds of effect.
const (
	Remove    Kind = iota // with all beneath it
	Empty                 // all beneath it goes and it stays, as with rm -r link/
	Move                  // it leaves its place for To
	Overwrite             // another file takes its name
)

func (k Kind) String() string { return [...]string{"remove", "empty", "move", "overwrite"}[k] }

// Effect is one thing that a command does to an existing file.
type Effect struct {
	Kind Kind
	// Path and To are absolute, and only their last name can be a link.
	Path, To string
	Stat     fsys.Stat
	Hits     []policy.Hit
	// Operand is the index of the operand that causes it; for mv, of the source.
	Operand int
	// Replaces marks the move of a free file to a name that is in use. What is
	// at stake, and counted, is only the file that has the name now.
	Replaces bool
	// Name, if set, is the path under which people know the file, which is in the trash.
	Name string
}

// Sweep is a guarded folder whose visible entries the command names, all of them.
type Sweep struct {
	Dir     string
	Entries int
	Hits    []policy.Hit
}

// Plan is a command's effects, in order.
type Plan struct {
	Command argv.Command
	Cwd     string // empty if it has been deleted
	Effects []Effect
	Sweeps  []Sweep
	// Withheld holds the operands that name something guarded on which GNU's program has no effect,
	// because it refuses, skips or finds nothing there. Another program, or the same one a moment
	// later, might destroy it, so the real program never gets them.
	Withheld map[int]bool
	// Unentered lists the other folders that GNU's rm refuses to enter. One may hold a store.
	Unentered []Folder
}

// A Folder is the physical folder that an operand names.
type Folder struct {
	Path    string
	Operand int
}

// Make plans cmd as run in cwd, or in the process's own folder if cwd is empty.
// It fails when it cannot tell where an operand is.
func Make(cmd argv.Command, cwd string, disk *policy.Disk) (*Plan, error) {
	b := newBuilder(cmd, cwd, disk)
	b.Cwd, _ = fsys.Resolve(cmp.Or(cwd, "."))
	switch {
	case len(cmd.Unknown) > 0:
		b.anything()
	case cmd.Invalid && cmd.Tool == "mv" && len(cmd.Operands) == 2:
		b.mv() // GNU's tries a plain rename before it checks the backup options
	case cmd.Invalid || cmd.Info:
	case cmd.Tool == "mv":
		b.mv()
	default:
		b.rm()
	}
	b.sweeps()
	return &b.Plan, b.err
}

// Hits returns the rules that the plan touches, each match and relation once.
func (p *Plan) Hits() []policy.Hit {
	var hits []policy.Hit
	seen := map[policy.Hit]bool{}
	add := func(more []policy.Hit) {
		for _, h := range more {
			if !seen[h] {
				seen[h], hits = true, append(hits, h)
			}
		}
	}
	for _, s := range p.Sweeps {
		add(s.Hits)
	}
	for _, e := range p.Effects {
		add(e.Hits)
	}
	return hits
}

// Digest identifies the plan by its effects and the very files that they touch.
// It is the same on every host that mounts the files at the same place.
func (p *Plan) Digest() string {
	lines := make([]string, len(p.Effects))
	for i, e := range p.Effects {
		lines[i] = fmt.Sprintf("%s %q %q %o %d\n", e.Kind, e.Path, e.To, e.Stat.Type(), e.Stat.Ino)
	}
	slices.Sort(lines)
	sum := sha256.New()
	for _, line := range slices.Compact(lines) {
		sum.Write([]byte(line))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Differs returns a path at which a later plan of the same command differs from p.
func (p *Plan) Differs(later *Plan) (string, bool) {
	for i, e := range p.Effects {
		if i >= len(later.Effects) {
			return e.Path, true
		}
		if l := later.Effects[i]; l.Kind != e.Kind || l.Path != e.Path || l.To != e.To || !l.Stat.Same(e.Stat) {
			return e.Path, true
		}
	}
	if len(later.Effects) > len(p.Effects) {
		return later.Effects[len(p.Effects)].Path, true
	}
	return "", false
}
