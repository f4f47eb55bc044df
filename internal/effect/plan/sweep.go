package plan

import (
	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// sweeps finds the guarded folders of which the command names every visible entry.
func (b *builder) sweeps() {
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
			if path, ok := b.name(operand); ok {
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
			if n := b.visibleIfAll(dir, named[dir]); n >= 2 {
				b.Sweeps = append(b.Sweeps, effect.Sweep{Dir: dir, Entries: n, Hits: hits})
			}
		}
	}
}

// isRename reports whether the command is an mv of one file, whatever else its folder holds.
func (b *builder) isRename() bool {
	return b.Command.Tool == "mv" && b.Command.TargetDir == "" && len(b.Command.Operands) == 2
}

// visibleIfAll counts the visible entries of dir if all of them are among
// names, and returns 0 otherwise. No glob can sweep a folder that cannot be read.
func (b *builder) visibleIfAll(dir string, names map[string]bool) int {
	fd, err := fsys.OpenDir(dir)
	if !b.saw(dir, err) {
		return 0
	}
	defer fsys.Close(fd)
	buf := make([]byte, 16<<10)
	for count := 0; ; {
		batch, err := fsys.ReadBatch(fd, buf)
		if !b.saw(dir, err) || len(batch) == 0 {
			return count
		}
		for _, e := range batch {
			if e.Name[0] == '.' {
				continue
			}
			if !names[e.Name] {
				return 0
			}
			count++
		}
	}
}
