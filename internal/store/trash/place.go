package trash

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/policy"
)

// A placer chooses stores for a plan.
type placer struct {
	hits    []policy.Hit
	leaving map[string]bool // folders that the plan takes away, which no store may be in
	guarded map[string]bool // for each path of the plan, whether a rule protects it
	folders statCache
}

func newPlacer(p *plan.Plan) placer {
	pl := placer{hits: p.Hits(), leaving: map[string]bool{}, guarded: map[string]bool{}, folders: statCache{}}
	swept := map[string]bool{}
	for _, s := range p.Sweeps {
		swept[s.Dir] = true
	}
	for _, e := range p.Effects {
		dir, _ := fsys.Split(e.Path)
		pl.guarded[e.Path] = len(e.Hits) > 0 || swept[dir]
		if e.Stat.IsDir() && e.Kind != plan.Empty {
			pl.leaving[e.Path] = true
		}
	}
	return pl
}

// isFree reports whether path is, or lies in, an operand that no rule protects.
func (pl placer) isFree(path string) bool {
	for ; path != "/"; path, _ = fsys.Split(path) {
		if guarded, planned := pl.guarded[path]; planned {
			return !guarded
		}
	}
	return false
}

// candidateFolders lists the folders whose store might take an entry of dir, best first:
// the rule's own trash, then the top of the tree and each folder from there down
// to dir. Only folders on dir's mount are listed.
func (pl placer) candidateFolders(dir string) []string {
	var chain []string // from dir up to the top of its mount
	for at := dir; pl.folders.stat(at).SameMount(pl.folders.stat(dir)); at, _ = fsys.Split(at) {
		if chain = append(chain, at); at == "/" {
			break
		}
	}
	// The first folder that stays. Those before it are tried last: if one is
	// needed, its parent is closed to the caller and so it stays as well.
	stays := 0
	for i, at := range chain {
		if pl.leaving[at] {
			stays = i + 1
		}
	}
	top, custom := min(stays, len(chain)-1), ""
	if hits := pl.hitsFor(dir); len(hits) > 0 {
		keeper := policy.Keeper(hits)
		for top+1 < len(chain) && fsys.Within(chain[top+1], keeper.Root) {
			top++
		}
		custom = keeper.Rule.Trash
	}
	bases := slices.Clone(chain[:top+1])
	slices.Reverse(bases)
	if custom, ok := pl.ruleTrash(custom, dir); ok {
		bases = slices.Insert(bases, 0, custom)
	}
	return bases
}

// hitsFor returns the plan's hits whose match holds dir, or else those that lie
// in it. A rule above gives way to one beneath whose source has more authority.
func (pl placer) hitsFor(dir string) []policy.Hit {
	var above, beneath []policy.Hit
	for _, h := range pl.hits {
		if fsys.Within(dir, h.Root) {
			above = append(above, h)
		} else if h.Relation != policy.Inside && h.Relation != policy.Sweep && fsys.Within(h.Root, dir) {
			beneath = append(beneath, h)
		}
	}
	if len(above) == 0 {
		return beneath
	}
	if keeper := policy.Keeper(slices.Concat(above, beneath)); keeper.Rule.Source.File != policy.Keeper(above).Rule.Source.File {
		return beneath
	}
	return above
}

// ruleTrash resolves a rule's trash folder, of which the last part may be missing,
// if a rename from dir can reach it.
func (pl placer) ruleTrash(trash, dir string) (string, bool) {
	if trash == "" {
		return "", false
	}
	existing, missing, err := fsys.ResolveExisting(trash)
	if err != nil || !pl.folders.stat(existing).SameMount(pl.folders.stat(dir)) {
		return "", false
	}
	path := filepath.Join(existing, missing)
	for leaving := range pl.leaving {
		if fsys.Within(path, leaving) {
			return "", false
		}
	}
	return path, true
}

// writableStoresIn returns the stores of base that the caller could write, the shared one first.
func writableStoresIn(base string) []string {
	var usable []string
	for _, name := range []string{reserved.Store, reserved.PersonalStore(uint32(os.Geteuid()))} {
		path := fsys.Join(base, name)
		st, err := fsys.Lstat(path)
		if (err == nil && st.IsDir() && writable(path)) || (errors.Is(err, unix.ENOENT) && writable(base)) {
			usable = append(usable, path)
		}
	}
	return usable
}

// writable reports whether the caller can add to dir, or make it if it is missing.
func writable(dir string) bool {
	err := fsys.At(dir, func(fd int, rest string) error { return fsys.Access(fd, rest, unix.W_OK|unix.X_OK) })
	if parent, _ := fsys.Split(dir); errors.Is(err, unix.ENOENT) && dir != "/" {
		return writable(parent)
	}
	return err == nil
}

// fallbackStores lists the stores that take the record when none can be written beside
// the files, as on a full share. The files then stay where they are, hidden.
func fallbackStores() []string {
	var list []string
	if state, err := account.Self().StatePath(); err == nil {
		list = append(list, fsys.Join(state, reserved.Store))
	}
	// Not both: whoever sets TMPDIR expects nothing to be written outside it.
	temporary := os.Getenv("TMPDIR")
	if temporary == "" || temporary[0] != '/' {
		temporary = "/var/tmp"
	}
	return append(list, fsys.Join(temporary, reserved.PersonalStore(uint32(os.Geteuid()))))
}

// IsFallback reports whether path is a store of the caller's own, which belongs to no tree.
func IsFallback(path string) bool { return slices.Contains(fallbackStores(), path) }

// firstStore returns the store that an entry of dir would go to.
func (pl placer) firstStore(dir string) (string, bool) {
	for _, base := range pl.candidateFolders(dir) {
		if usable := writableStoresIn(base); len(usable) > 0 {
			return usable[0], true
		}
	}
	return "", false
}

// Stores returns the stores that the guarded effects of p would go to, which are
// where its log and budgets belong. It writes nothing.
func Stores(p *plan.Plan) []string { return newPlacer(p).stores(p) }

func (pl placer) stores(p *plan.Plan) []string {
	var stores []string
	seen := map[string]bool{}
	for _, e := range p.Effects {
		dir := sourceFolder(e)
		if seen[dir] || !pl.guarded[e.Path] {
			continue
		}
		seen[dir] = true
		if path, ok := pl.firstStore(dir); ok && !slices.Contains(stores, path) {
			stores = append(stores, path)
		}
	}
	return stores
}

// sourceFolder returns the folder that an effect takes entries from.
func sourceFolder(e plan.Effect) string {
	if e.Kind == plan.Empty {
		return e.Path
	}
	dir, _ := fsys.Split(e.Path)
	return dir
}

// Obstacle says why p could not be undone, or returns nil. It writes nothing.
func Obstacle(p *plan.Plan) error {
	if slices.ContainsFunc(fallbackStores(), writable) {
		return nil
	}
	pl := newPlacer(p)
	for _, e := range p.Effects {
		if _, ok := pl.firstStore(sourceFolder(e)); !ok && writable(sourceFolder(e)) {
			return errors.New("no trash can be made here")
		}
	}
	return nil
}

// Reachable returns the store that takes what is removed from the top of a
// rule's match, or why there is none. It writes nothing.
func Reachable(rule *policy.Rule, root string) (string, error) {
	pl := placer{hits: []policy.Hit{{Rule: rule, Root: root}}, folders: statCache{}}
	if !pl.folders.stat(root).IsDir() {
		root, _ = fsys.Split(root)
	}
	if _, ok := pl.ruleTrash(rule.Trash, root); rule.Trash != "" && !ok {
		return "", errors.New("its trash is on another file system, which no rename can reach")
	}
	if path, ok := pl.firstStore(root); ok {
		return path, nil
	}
	return "", errors.New("no folder on its file system can hold a trash")
}
