package plan

import (
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

func (b *builder) rm() {
	for i, operand := range b.Command.Operands {
		if kind, f, ok := b.removal(operand); ok {
			b.add(kind, f, "", i)
		} else {
			b.withholdFolder(i, operand)
		}
	}
}

// removal returns what GNU's rm would do to an operand, if anything.
func (b *builder) removal(operand string) (effect.Kind, file, bool) {
	if _, name := fsys.Split(operand); isDot(name) {
		b.refresh(operand, true)
		return effect.Remove, file{}, false
	}
	f, ok := b.find(operand)
	switch {
	case !ok:
		return effect.Remove, f, false
	case f.viaLink:
		return effect.Empty, f, b.Command.Recursive
	case !f.stat.IsDir(), b.Command.Recursive:
		return effect.Remove, f, true
	}
	return effect.Remove, f, b.Command.Dir && b.mayBeEmpty(operand, f.path)
}

// mayBeEmpty reports whether a directory is empty, or could be once the effects so far have happened.
func (b *builder) mayBeEmpty(operand, path string) bool {
	empty := true
	_ = fsys.At(b.fromCwd(operand), func(fd int, rest string) error {
		if is, err := reserved.IsEmptyAt(fd, rest); err == nil {
			empty = is
		}
		return nil
	})
	for i := len(b.Effects) - 1; i >= 0 && !empty; i-- {
		empty = fsys.Within(b.Effects[i].Path, path)
	}
	return empty
}

// Free reports whether the operands' names alone show that cmd touches nothing
// guarded. It spares the common rm a stat for each operand. False means only that Make must decide.
// With true come the operands' physical paths.
func Free(cmd argv.Command, disk *policy.Disk) (paths []string, free bool) {
	if cmd.Tool != "rm" || cmd.Recursive || len(cmd.Unknown) > 0 {
		return nil, false
	}
	b := newBuilder(cmd, "", disk)
	paths = make([]string, 0, len(cmd.Operands))
	for _, operand := range cmd.Operands {
		// Some programs take an operand such as -r for an option.
		if strings.HasSuffix(operand, "/") || strings.HasPrefix(operand, "-") {
			return nil, false
		}
		b.refresh(operand, false)
		path, ok := b.physicalPath(operand)
		if !ok || reserved.InPath(path) || len(disk.Hits(path)) > 0 {
			return nil, false
		}
		paths = append(paths, path)
	}
	if len(cmd.Operands) > 1 {
		for _, dir := range b.folders {
			if dir != "" && len(disk.SweepHits(dir)) > 0 {
				return nil, false
			}
		}
	}
	return paths, b.err == nil
}
