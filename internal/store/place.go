package store

import (
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/policy"
)

// A Placer chooses the stores for the files of a plan. It writes nothing.
type Placer struct {
	caller  *account.Caller
	plan    *effect.Plan
	hits    []policy.Hit
	leaving map[string]bool // folders that the plan takes away, which no store may be in
	guarded map[string]bool // for each path of the plan, whether a rule protects it
	Folders StatCache
}

// NewPlacer returns the Placer for p.
func NewPlacer(c *account.Caller, p *effect.Plan) Placer {
	pl := Placer{caller: c, plan: p, hits: slices.Concat(p.Hits(), p.Enclosing), leaving: map[string]bool{}, guarded: map[string]bool{}, Folders: StatCache{}}
	swept := map[string]bool{}
	for _, s := range p.Sweeps {
		swept[s.Dir] = true
	}
	for _, e := range p.Effects {
		dir, _ := fsys.Split(e.Path)
		pl.guarded[e.Path] = len(e.Hits) > 0 || swept[dir]
		if e.Stat.IsDir() && e.Kind != effect.Empty {
			pl.leaving[e.Path] = true
		}
	}
	return pl
}

// IsFree reports whether path is, or lies in, an operand that no rule protects.
func (pl Placer) IsFree(path string) bool {
	for ; path != "/"; path, _ = fsys.Split(path) {
		if guarded, planned := pl.guarded[path]; planned {
			return !guarded
		}
	}
	return false
}

// CandidateFolders lists the folders whose store might take an entry of dir, best first:
// the rule's own trash, then the folder that holds the tree, the top of the tree and each
// folder from there down to dir. Only folders on dir's mount are listed.
func (pl Placer) CandidateFolders(dir string) []string {
	var chain []string // from dir up to the top of its mount
	for at := dir; pl.Folders.Stat(at).SameMount(pl.Folders.Stat(dir)); at, _ = fsys.Split(at) {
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
	if hits := pl.HitsFor(dir); len(hits) > 0 {
		keeper := policy.Outermost(hits)
		for top+1 < len(chain) && fsys.Within(chain[top+1], keeper.Root) {
			top++
		}
		custom = keeper.Rule.Trash
		if chain[top] == keeper.Root && top+1 < len(chain) && pl.keepsBeside(keeper) {
			top++
		}
	}
	bases := slices.Clone(chain[:top+1])
	slices.Reverse(bases)
	if custom, ok := pl.ruleTrash(custom, dir); ok {
		bases = slices.Insert(bases, 0, custom)
	}
	return bases
}

// keepsBeside reports whether the hit's files go beside its tree. A built-in rule leaves nothing in the system's folders.
func (pl Placer) keepsBeside(h policy.Hit) bool {
	_, err := Beside(pl.caller, h.Root, pl.Folders)
	return err == nil && !h.Rule.TrashInside && !h.Rule.Builtin()
}

// TreeBeside returns the tree that holds dir, if the store lies beside that, or else "".
func (pl Placer) TreeBeside(store, dir string) string {
	hits := pl.HitsFor(dir)
	if len(hits) == 0 {
		return ""
	}
	tree := policy.Outermost(hits).Root
	if parent, _ := fsys.Split(tree); parent != Base(store) || !fsys.Within(dir, tree) {
		return ""
	}
	return tree
}

// HitsAround returns the hits of the trees that are or hold the physical path, also those in which it is scratch.
func HitsAround(disk *policy.Disk, path string) []policy.Hit {
	return slices.DeleteFunc(slices.Concat(disk.Hits(path), disk.ScratchHits(path)), func(h policy.Hit) bool {
		return h.Relation == policy.Ancestor || h.Rule.Builtin()
	})
}

// HitsFor returns the plan's hits whose match holds dir, or else those that lie
// in it. A rule above gives way to one beneath whose source has more authority.
func (pl Placer) HitsFor(dir string) []policy.Hit {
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
func (pl Placer) ruleTrash(trash, dir string) (string, bool) {
	if trash == "" {
		return "", false
	}
	existing, missing, err := fsys.ResolveExisting(trash)
	if err != nil || !pl.Folders.Stat(existing).SameMount(pl.Folders.Stat(dir)) {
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

// WritableIn returns the stores of base that the caller could write, the shared one first.
func WritableIn(c *account.Caller, base string) []string {
	var usable []string
	for _, path := range PathsIn(c, []string{base}) {
		st, err := fsys.Lstat(path)
		exists, missing := err == nil && st.IsDir(), errors.Is(err, unix.ENOENT)
		canUse := exists && writable(path)
		if canUse || (missing && writable(base)) {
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

// Fallbacks lists the stores that take the record when none can be written beside
// the files, as on a full share. The files then stay where they are, hidden.
func Fallbacks(c *account.Caller) []string {
	var list []string
	if state, err := c.StatePath(); err == nil {
		list = append(list, fsys.Join(state, reserved.Store))
	}
	return append(list, TemporaryFallback(c))
}

// TemporaryFallback is the last of the Fallbacks.
func TemporaryFallback(c *account.Caller) string {
	// Not both: whoever sets TMPDIR expects nothing to be written outside it.
	temporary := c.Getenv("TMPDIR")
	if temporary == "" || temporary[0] != '/' {
		temporary = "/var/tmp"
	}
	return fsys.Join(temporary, reserved.PersonalStore(c.ActingUID()))
}

// IsFallback reports whether path is a store of the caller's own, which belongs to no tree.
func IsFallback(c *account.Caller, path string) bool { return slices.Contains(Fallbacks(c), path) }

// firstStore returns the store that an entry of dir would go to.
func (pl Placer) firstStore(dir string) (string, bool) {
	for _, base := range pl.CandidateFolders(dir) {
		if usable := WritableIn(pl.caller, base); len(usable) > 0 {
			return usable[0], true
		}
	}
	return "", false
}

// Stores returns the stores that the guarded effects would go to, which are where the log and the budgets belong.
func (pl Placer) Stores() []string {
	var stores []string
	seen := map[string]bool{}
	for _, e := range pl.plan.Effects {
		dir := e.Folder()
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

// CheckRoom says why no store could take some file of p, or returns nil. It writes nothing.
func CheckRoom(c *account.Caller, p *effect.Plan) error {
	if slices.ContainsFunc(Fallbacks(c), writable) {
		return nil
	}
	pl := NewPlacer(c, p)
	for _, e := range p.Effects {
		if _, ok := pl.firstStore(e.Folder()); !ok && writable(e.Folder()) {
			return errors.New("no trash can be made here")
		}
	}
	return nil
}

// ForTree returns the store that takes what is removed from the top of a tree while that stays in
// place, or why there is none. hits are those of the tree and of the trees around it. It writes nothing.
func ForTree(c *account.Caller, root string, hits []policy.Hit) (string, error) {
	pl := Placer{caller: c, hits: hits, Folders: StatCache{}}
	if !pl.Folders.Stat(root).IsDir() {
		root, _ = fsys.Split(root)
	}
	if around := pl.HitsFor(root); len(around) > 0 {
		trash := policy.Keeper(around).Rule.Trash
		if _, ok := pl.ruleTrash(trash, root); trash != "" && !ok {
			return "", errors.New("its trash is on another file system, which no rename can reach")
		}
	}
	if path, ok := pl.firstStore(root); ok {
		return path, nil
	}
	return "", errors.New("no folder on its file system can hold a trash")
}

// StatCache remembers directories as they were when first asked for. A missing one is the zero Stat.
type StatCache map[string]fsys.Stat

// Stat describes the folder that dir leads to.
func (c StatCache) Stat(dir string) fsys.Stat {
	st, known := c[dir]
	if !known {
		st, _ = fsys.Follow(dir)
		c[dir] = st
	}
	return st
}
