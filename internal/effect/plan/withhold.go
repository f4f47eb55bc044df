package plan

import (
	"path/filepath"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// spare notes that operand i is safe only in GNU's hands, if one of the names is guarded.
func (b *builder) spare(i int, names ...string) {
	for _, name := range names {
		for _, path := range b.readings(name) {
			if len(b.disk.Hits(path)) > 0 || reserved.InPath(path) {
				b.Withheld[i] = true
				return
			}
		}
	}
}

// spareFolder is spare for a name that may be a folder, which another rm might empty.
func (b *builder) spareFolder(i int, name string) {
	b.spare(i, name)
	if st, err := fsys.Lstat(b.spelt(name)); err == nil && st.IsDir() && !b.Withheld[i] {
		if path, ok := b.resolve(name); ok {
			b.Unentered = append(b.Unentered, Folder{path, i})
		}
	}
}

// readings returns the physical paths that some program might take name for. They need not exist.
func (b *builder) readings(name string) (paths []string) {
	if name == "" {
		return nil
	}
	if path, ok := b.name(name); ok {
		paths = append(paths, path)
	} else if existing, missing, err := fsys.ResolveExisting(b.spelt(name)); err == nil {
		paths = append(paths, filepath.Join(existing, missing))
	}
	if strings.HasSuffix(name, "/") {
		if target, ok := b.resolve(name); ok {
			paths = append(paths, target)
		}
	}
	return paths
}

// spareMisreadings covers the sources of an mv for which GNU's finds no folder to move
// into, and the value of -t=DIR, from which uutils drops the "=".
func (b *builder) spareMisreadings(noFolder bool) {
	cmd := b.Command
	trimmed, hasEquals := strings.CutPrefix(cmd.TargetDir, "=")
	for i, operand := range cmd.Operands {
		_, name := fsys.Split(operand)
		if hasEquals {
			b.spare(i, fsys.Join(trimmed, name))
		}
		if noFolder {
			b.spare(i, operand, cmd.TargetDir)
		}
	}
}
