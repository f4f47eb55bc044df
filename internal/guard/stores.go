package guard

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

func trashRefusal(path string) *refusal {
	r := &refusal{
		why:  text.Quote(path) + " belongs to rmguard's trash, which may hold the only copy of removed files",
		next: "See what it holds with 'rmguard trash list', and free the space with 'rmguard trash purge'.",
	}
	switch _, name := fsys.Split(path); {
	case strings.HasPrefix(name, reserved.KeptPrefix):
		r.next += "\n  If its name holds no id from root's list, it is a stray, which /bin/rm can delete."
	case reserved.IsStore(name):
		r.next = "See what it holds with: rmguard trash list " + text.Word(path) + "\n  Delete that for good with: rmguard trash purge --all " + text.Word(path)
	}
	return r
}

// makePlan plans cmd. Under rules that only watch, it leaves out the operands in a
// store, which a script's find or glob names in passing, unless there are no others.
func makePlan(cmd argv.Command, cwd string, disk *policy.Disk) (*plan.Plan, error) {
	p, err := plan.Make(cmd, cwd, disk)
	if err != nil || len(cmd.Unknown) > 0 || cmd.Invalid {
		return p, err
	}
	stored := map[int]bool{}
	for _, e := range p.Effects {
		if len(e.Hits) > 0 && e.Kind != plan.Overwrite && inStore(e.Path, true) {
			stored[e.Operand] = true
		}
	}
	if len(stored) == 0 || !slices.ContainsFunc(p.Effects, func(e plan.Effect) bool { return !stored[e.Operand] }) ||
		slices.ContainsFunc(p.Hits(), func(h policy.Hit) bool { return h.Rule.Require != policy.None }) {
		return p, nil
	}
	var others []int
	for i := range cmd.Operands {
		if isDest := cmd.Tool == "mv" && cmd.TargetDir == "" && i == len(cmd.Operands)-1; !stored[i] && !isDest {
			others = append(others, i)
		}
	}
	return plan.Make(narrowed(cmd, others), cwd, disk)
}

// touchedTrash returns a path of a store that p would damage. A guarded folder
// takes its store along to the trash, where it is safe; a free one would not.
func touchedTrash(p *plan.Plan, pol *policy.Policy) string {
	lookout := trash.NewStoreFinder(pol)
	for _, e := range p.Effects {
		for _, path := range []string{e.Path, e.To} {
			if inStore(path, len(e.Hits) > 0) {
				return path
			}
		}
		look := lookout.Under
		if e.Kind == plan.Move {
			look = lookout.RuleTrashUnder
		}
		if len(e.Hits) == 0 && e.Stat.IsDir() {
			if path := look(e.Path); path != "" {
				return path
			}
		}
	}
	return ""
}

// spareStores adds to p's spared operands the folders that it does not enter and that hold a store.
func spareStores(p *plan.Plan, pol *policy.Policy) {
	lookout := trash.NewStoreFinder(pol)
	for _, folder := range p.Unentered {
		if lookout.Under(folder.Path) != "" {
			p.Withheld[folder.Operand] = true
		}
	}
}

// keepFor returns how long to keep what p takes. A folder with a store in it is kept as long
// as the rules within it keep theirs, although their matches may no longer be on the disk.
func keepFor(p *plan.Plan, pol *policy.Policy) time.Duration {
	keep, _ := policy.Retention(p.Hits())
	lookout := trash.NewStoreFinder(pol)
	for _, dir := range takenFolders(p) {
		for _, h := range pol.Hits(dir) {
			if !h.Rule.Builtin() && h.Rule.Keep > keep && lookout.Under(dir) != "" {
				keep = h.Rule.Keep
			}
		}
	}
	return keep
}

// trashInside returns a store with protected files in it that p would take along, or "".
func trashInside(p *plan.Plan, pol *policy.Policy) string {
	lookout := trash.NewStoreFinder(pol)
	for _, dir := range takenFolders(p) {
		if path := lookout.Under(dir); path != "" {
			return path
		}
	}
	return ""
}

func takenFolders(p *plan.Plan) (dirs []string) {
	for _, e := range p.Effects {
		if e.Stat.IsDir() && e.Kind != plan.Move {
			dirs = append(dirs, e.Path)
		}
	}
	return dirs
}

// inStore tells a store from an unrelated file of the same name by its sticky bit.
func inStore(path string, guarded bool) bool {
	for ; reserved.InPath(path); path, _ = fsys.Split(path) {
		if _, name := fsys.Split(path); reserved.IsName(name) {
			st, err := fsys.Lstat(path)
			if err == nil && (strings.HasPrefix(name, reserved.KeptPrefix) || (st.IsDir() && (guarded || st.Mode&unix.S_ISVTX != 0))) {
				return true
			}
		}
	}
	return false
}
