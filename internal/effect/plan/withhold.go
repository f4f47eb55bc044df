package plan

import (
	"path/filepath"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// withhold adds operand i to Withheld if one of the names is guarded.
func (b *builder) withhold(i int, names ...string) {
	for _, name := range names {
		for _, path := range b.possiblePaths(name) {
			if len(b.disk.Hits(path)) > 0 || reserved.InPath(path) {
				b.Withheld[i] = true
				return
			}
		}
	}
}

// withholdFolder is withhold for a name that may be a folder, which another rm might empty.
func (b *builder) withholdFolder(i int, name string) {
	b.withhold(i, name)
	if st, err := fsys.Lstat(b.fromCwd(name)); err == nil && st.IsDir() && !b.Withheld[i] {
		if path, ok := b.resolve(name); ok {
			b.Unentered = append(b.Unentered, Folder{path, i})
		}
	}
}

// possiblePaths returns the physical paths that some program might take name for. They need not exist.
func (b *builder) possiblePaths(name string) (paths []string) {
	if name == "" {
		return nil
	}
	if path, ok := b.physicalPath(name); ok {
		paths = append(paths, path)
	} else if existing, missing, err := fsys.ResolveExisting(b.fromCwd(name)); err == nil {
		paths = append(paths, filepath.Join(existing, missing))
	}
	if strings.HasSuffix(name, "/") {
		if target, ok := b.resolve(name); ok {
			paths = append(paths, target)
		}
	}
	return paths
}

// withholdAmbiguous covers the sources of an mv for which GNU's finds no folder to move
// into, and the value of -t=DIR, from which uutils drops the "=".
func (b *builder) withholdAmbiguous(noFolder bool) {
	cmd := b.Command
	trimmed, hasEquals := strings.CutPrefix(cmd.TargetDir, "=")
	for i, operand := range cmd.Operands {
		_, name := fsys.Split(operand)
		if hasEquals {
			b.withhold(i, fsys.Join(trimmed, name))
		}
		if noFolder {
			b.withhold(i, operand, cmd.TargetDir)
		}
	}
}
