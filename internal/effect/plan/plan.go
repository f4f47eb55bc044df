// Package plan works out what a call of rm or mv would do to the disk as it is
// now, and which rules that touches. It changes nothing.
//
// A plan may list more than the command would manage, since permissions and
// answers to prompts are not foreseen. It never lists less.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// An Invocation is one call of rm or mv, with what it would do.
type Invocation struct {
	effect.Plan
	Command argv.Command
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
//
// Under rules that never ask, it leaves out the operands in a store, which a script's
// find or glob names in passing, unless there are no others.
func Make(cmd argv.Command, cwd string, disk *policy.Disk) (*Invocation, error) {
	inv, err := build(cmd, cwd, disk)
	if err != nil || len(cmd.Unknown) > 0 || cmd.Invalid {
		return inv, err
	}
	stored := inv.operandsInStores()
	if len(stored) == 0 {
		return inv, nil
	}
	hasOthers := slices.ContainsFunc(inv.Effects, func(e effect.Effect) bool { return !stored[e.Operand] })
	mayAsk := slices.ContainsFunc(inv.Hits(), func(h policy.Hit) bool { return h.Rule.Require != policy.None })
	if !hasOthers || mayAsk {
		return inv, nil
	}
	var others []string
	for i, operand := range sourcesOf(cmd) {
		if !stored[i] {
			others = append(others, operand)
		}
	}
	return build(WithSources(cmd, others), cwd, disk)
}

func (inv *Invocation) operandsInStores() map[int]bool {
	stored := map[int]bool{}
	for _, e := range inv.Effects {
		if len(e.Hits) > 0 && e.Kind != effect.Overwrite && reserved.InStore(e.Path, true) {
			stored[e.Operand] = true
		}
	}
	return stored
}

// sourcesOf returns the operands of cmd, without an mv's destination.
func sourcesOf(cmd argv.Command) []string {
	if cmd.Tool == "mv" && cmd.TargetDir == "" {
		return cmd.Operands[:len(cmd.Operands)-1]
	}
	return cmd.Operands
}

// SourcesAt returns the operands with these indexes.
func (inv *Invocation) SourcesAt(indexes []int) (sources []string) {
	for _, i := range indexes {
		sources = append(sources, inv.Command.Operands[i])
	}
	return sources
}

// WithSources returns cmd for other sources.
func WithSources(cmd argv.Command, sources []string) argv.Command {
	cmd.Operands = slices.Concat(sources, cmd.Operands[len(sourcesOf(cmd)):])
	cmd.Args = slices.Concat(cmd.Options, []string{"--"}, cmd.Operands)
	return cmd
}

func build(cmd argv.Command, cwd string, disk *policy.Disk) (*Invocation, error) {
	b := newBuilder(cmd, cwd, disk)
	b.Cwd, _ = fsys.Resolve(cmp.Or(cwd, "."))
	switch {
	case len(cmd.Unknown) > 0:
		b.UnknownOption = cmd.Unknown[0]
		b.assumeAllRemoved()
	case cmd.Invalid && cmd.Tool == "mv" && len(cmd.Operands) == 2:
		b.mv() // GNU's tries a plain rename before it checks the backup options
	case cmd.Invalid || cmd.Info:
	case cmd.Tool == "mv":
		b.mv()
	default:
		b.rm()
	}
	b.findSweeps()
	return &b.Invocation, b.err
}

type builder struct {
	Invocation
	disk    *policy.Disk
	base    string            // what relative operands start from; empty for the process's folder
	folders map[string]string // as spelt -> physical, or empty if there is none
	// Of those folders, walked holds the ones whose links have been refreshed, confirmed the ones whose
	// physical path an NFS server has confirmed, and neverStale the ones that are on no server with a tree.
	walked, confirmed, neverStale map[string]bool
	err                           error
}

func newBuilder(cmd argv.Command, cwd string, disk *policy.Disk) *builder {
	return &builder{
		Invocation: Invocation{Plan: effect.Plan{Program: cmd.Tool, OneFileSystem: cmd.OneFileSystem}, Command: cmd, Withheld: map[int]bool{}},
		disk:       disk, base: cwd,
		folders: map[string]string{}, walked: map[string]bool{}, confirmed: map[string]bool{}, neverStale: map[string]bool{},
	}
}

// fromCwd returns operand in a form that this process can hand to the kernel.
func (b *builder) fromCwd(operand string) string {
	if operand == "" || operand[0] == '/' {
		return operand
	}
	return fsys.Join(b.base, operand)
}

// unreachable reports whether the real command would fail on the same path.
// Any other error, such as a lack of descriptors, says nothing about the path.
func unreachable(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.ELOOP, unix.ENAMETOOLONG, unix.EINVAL, unix.EILSEQ:
		return true
	}
	return false
}

// check reports whether err is nil, and fails the plan if the error says nothing about operand.
func (b *builder) check(operand string, err error) bool {
	if err != nil && !unreachable(err) {
		b.fail(operand, err)
	}
	return err == nil
}

// fail keeps the first error that is not nil.
func (b *builder) fail(operand string, err error) {
	if b.err == nil && err != nil {
		b.err = fmt.Errorf("cannot examine %s: %s", text.Quote(operand), text.Cause(err))
	}
}

// resolve returns the physical path of a folder, if it exists.
func (b *builder) resolve(dir string) (string, bool) {
	path, known := b.folders[dir]
	if !known {
		var err error
		if path, err = fsys.Resolve(b.fromCwd(dir)); err != nil {
			if st, statErr := fsys.Follow(b.fromCwd(dir) + "/."); b.check(dir, statErr) {
				b.fail(dir, b.lostFolder(st, err))
			}
		}
		b.folders[dir] = path
	}
	return path, path != ""
}

// physicalPath returns the physical path of the entry that operand names. The entry need not exist.
func (b *builder) physicalPath(operand string) (string, bool) {
	dir, name := fsys.Split(operand)
	switch {
	case operand == "":
		return "", false
	case isDot(name) || name == "":
		return b.resolve(operand)
	}
	dir, ok := b.resolve(dir)
	return fsys.Join(dir, name), ok
}

// A file is an existing file that an operand leads to.
type file struct {
	path string
	stat fsys.Stat
	// viaLink is set when the operand is a link with a slash after it; path is then the link's target.
	viaLink bool
}

// find looks operand up as lstat does.
func (b *builder) find(operand string) (file, bool) {
	b.refresh(operand, true)
	st, err := fsys.Lstat(b.fromCwd(operand))
	if !b.check(operand, err) {
		return file{}, false
	}
	if bare := strings.TrimRight(operand, "/"); bare != operand && bare != "" {
		if link, err := fsys.Lstat(b.fromCwd(bare)); b.check(operand, err) && link.IsLink() {
			path, ok := b.resolve(operand)
			return file{path, st, true}, ok
		}
	}
	path, ok := b.physicalPath(operand)
	return file{path: path, stat: st}, ok
}

func (b *builder) add(kind effect.Kind, f file, to string, operand int) {
	hits := b.disk.Hits(f.path)
	if len(hits) == 0 && f.stat.IsDir() {
		b.disk.RefreshBeneath(f.path)
	}
	e := effect.Effect{Kind: kind, Path: f.path, To: to, Stat: f.stat, Hits: hits, Operand: operand}
	if len(hits) > 0 && kind == effect.Move {
		e.HitsAfter = b.hitsAfter(e)
	}
	if len(hits) > 0 && b.disk.MetScratch() {
		for _, h := range b.disk.ScratchHits(f.path) {
			if !slices.Contains(b.Enclosing, h) {
				b.Enclosing = append(b.Enclosing, h)
			}
		}
	}
	b.Effects = append(b.Effects, e)
}

func (b *builder) hitsAfter(move effect.Effect) []policy.Hit {
	hits := b.disk.Hits(move.To)
	for _, h := range move.Hits {
		if h.Relation == policy.Ancestor && fsys.Within(h.Root, move.Path) {
			hits = append(hits, b.disk.Hits(mounts.Rebase(h.Root, move.Path, move.To))...)
		}
	}
	return hits
}

// assumeAllRemoved plans a command that is not understood: each operand may be destroyed.
func (b *builder) assumeAllRemoved() {
	operands := b.Command.Operands
	if b.Command.TargetDir != "" {
		operands = append(slices.Clip(operands), b.Command.TargetDir)
	}
	for i, operand := range operands {
		f, ok := b.find(operand)
		if bare := strings.TrimRight(operand, "/"); !ok && bare != operand {
			f, ok = b.find(bare) // busybox takes FILE/ for FILE
		}
		if !ok {
			continue
		}
		b.add(effect.Remove, f, "", i)
		if f.stat.IsLink() && b.Command.Tool == "mv" {
			if target, ok := b.find(operand + "/"); ok {
				b.add(effect.Remove, target, "", i)
			}
		}
	}
}

func isDot(name string) bool { return name == "." || name == ".." }

// findSweeps finds the guarded folders of which the command names every visible entry.
func (b *builder) findSweeps() {
	named := map[string]map[string]bool{}
	var order []string
	note := func(path string) {
		dir, name := fsys.Split(path)
		if named[dir] == nil {
			named[dir], order = map[string]bool{}, append(order, dir)
		}
		named[dir][name] = true
	}
	for _, e := range b.Effects {
		if e.Kind != effect.Overwrite {
			note(e.Path)
		}
	}
	// A plain rm * cannot remove the subfolders that it names, nor mv * dir move
	// dir itself. Each is a sweep all the same.
	if len(b.Command.Operands) > 1 && len(b.Effects) > 0 {
		for _, operand := range append([]string{b.Command.TargetDir}, b.Command.Operands...) {
			if path, ok := b.physicalPath(operand); ok {
				if dir, _ := fsys.Split(path); named[dir] != nil && !b.isRename() {
					note(path)
				}
			}
		}
	}
	for _, dir := range order {
		if len(named[dir]) < 2 {
			continue
		}
		if hits := b.disk.SweepHits(dir); len(hits) > 0 {
			if n := b.countIfAllNamed(dir, named[dir]); n >= 2 {
				b.Sweeps = append(b.Sweeps, effect.Sweep{Dir: dir, Entries: n, Hits: hits})
			}
		}
	}
}

// isRename reports whether the command is an mv of one file, whatever else its folder holds.
func (b *builder) isRename() bool {
	return b.Command.Tool == "mv" && b.Command.TargetDir == "" && len(b.Command.Operands) == 2
}

// countIfAllNamed counts the visible entries of dir if all of them are among
// names, and returns 0 otherwise. No glob can sweep a folder that cannot be read.
func (b *builder) countIfAllNamed(dir string, names map[string]bool) int {
	fd, err := fsys.OpenDir(dir)
	if !b.check(dir, err) {
		return 0
	}
	defer fsys.Close(fd)
	count := 0
	err = fsys.EachEntry(fd, make([]byte, 16<<10), func(e fsys.Dirent) bool {
		switch {
		case e.Name[0] == '.':
		case names[e.Name]:
			count++
		default:
			count = 0
			return false
		}
		return true
	})
	b.check(dir, err)
	return count
}
