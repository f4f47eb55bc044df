// Package effect describes what would be removed, moved or overwritten, and counts how much that is.
//
// It knows no command line: package plan makes a Plan from the arguments of rm or mv, and any
// other caller of the guard can make one itself. Nothing here changes the disk.
package effect

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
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
	// HitsAfter, for a Move that has Hits, are those of To, and of the trees that arrive beneath it.
	HitsAfter []policy.Hit
	// Operand groups the effects that belong together. For rm and mv it is the index of the file or the source.
	Operand int
	// Replaces marks the move of a free file to a name that is in use. What is
	// at stake, and counted, is only the file that has the name now.
	Replaces bool
	// Name, if set, is the path under which people know the file, which is in the trash.
	Name string
}

// Folder returns the folder that the effect takes entries from.
func (e Effect) Folder() string {
	if e.Kind == Empty {
		return e.Path
	}
	dir, _ := fsys.Split(e.Path)
	return dir
}

// LostRules returns the hits whose rules will no longer protect what a Move takes, or only as disposable.
func (e Effect) LostRules() []policy.Hit {
	if e.Kind != Move {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.Hits), func(before policy.Hit) bool {
		return slices.ContainsFunc(e.HitsAfter, func(after policy.Hit) bool {
			return after.Rule == before.Rule && (before.Disposable || !after.Disposable)
		})
	})
}

// Sweep is a guarded folder whose visible entries the command names, all of them.
type Sweep struct {
	Dir     string
	Entries int
	Hits    []policy.Hit
}

// A Plan is a list of effects, in order.
type Plan struct {
	// Program names what would cause them, for messages.
	Program string
	Cwd     string // empty if it has been deleted
	Effects []Effect
	Sweeps  []Sweep
	// Enclosing holds the trees for which a guarded effect is scratch. They ask nothing, but the trash stays out of them.
	Enclosing []policy.Hit
	// OneFileSystem says that a removal stops at mount points.
	OneFileSystem bool
	// UnknownOption, if set, is an option that is not understood. Effects is then only the worst case.
	UnknownOption string
}

// RemovesOnly reports whether nothing is moved or overwritten.
func (p *Plan) RemovesOnly() bool {
	return !slices.ContainsFunc(p.Effects, func(e Effect) bool { return e.Kind == Move || e.Kind == Overwrite })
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
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(lines), ""))))
}

// Differs returns a path at which a later plan of the same command differs from p.
func (p *Plan) Differs(later *Plan) (string, bool) {
	for i, e := range p.Effects {
		if i >= len(later.Effects) || !e.same(later.Effects[i]) {
			return e.Path, true
		}
	}
	if len(later.Effects) > len(p.Effects) {
		return later.Effects[len(p.Effects)].Path, true
	}
	return "", false
}

func (e Effect) same(other Effect) bool {
	sameStep := e.Kind == other.Kind && e.Path == other.Path && e.To == other.To
	return sameStep && e.Stat.Same(other.Stat)
}
