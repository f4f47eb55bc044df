package cover

import (
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// foldersAbove describes the folders that hold paths, up to the root.
func foldersAbove(paths []string) map[string]fsys.Stat {
	// A lone folder may itself be a mount of a live folder. Of many operands, none is worth a stat.
	const few = 64
	folders := map[string]fsys.Stat{}
	for _, path := range paths {
		if len(paths) > few {
			path, _ = fsys.Split(path)
		}
		for _, seen := folders[path]; !seen; _, seen = folders[path] {
			folders[path], _ = fsys.Lstat(path)
			path, _ = fsys.Split(path)
		}
	}
	return folders
}

// routesTo returns the paths at which the folder live appears: as written, with
// its links resolved, and as any of folders that is a bind mount of it.
func routesTo(live string, folders func() map[string]fsys.Stat) []string {
	routes := []string{live}
	if resolved, err := fsys.Resolve(live); err == nil {
		routes = append(routes, resolved)
	}
	if st, err := fsys.Follow(live); err == nil {
		for path, folder := range folders() {
			if folder.Same(st) {
				routes = append(routes, path)
			}
		}
	}
	slices.Sort(routes)
	return slices.Compact(routes)
}

// beneath returns what paths hold of a live folder, relative to it. The empty string is all of it.
func beneath(routes, paths []string) (rels []string) {
	for _, route := range routes {
		for _, path := range paths {
			if fsys.Within(route, path) {
				return []string{""}
			}
			if fsys.Within(path, route) {
				rels = append(rels, relative(path, route))
			}
		}
	}
	return rels
}
