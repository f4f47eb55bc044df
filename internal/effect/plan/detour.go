package plan

import (
	"os"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

const maxLinks = 40

// findAfterMoves is find for the disk as it will be once the earlier sources
// have arrived. In "mv link d/link/f d" the second source is missing at first,
// and is a file behind the link by the time mv reaches it. The result is the
// file's present path.
func (m *mover) findAfterMoves(operand string) (file, bool) {
	at := m.Cwd
	if strings.HasPrefix(operand, "/") {
		at = "/"
	}
	if at == "" || !m.detours || !strings.Contains(operand, "/") {
		return file{}, false
	}
	rest := strings.Split(operand, "/")
	for links := 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		switch name {
		case "", ".":
			continue
		case "..":
			at, _ = fsys.Split(at)
			continue
		}
		next := fsys.Join(at, name)
		target, err := os.Readlink(m.present(next))
		switch {
		case !m.saw(operand, err) || len(rest) == 0:
			at = next
		case links == maxLinks:
			return file{}, false
		default:
			if links++; strings.HasPrefix(target, "/") {
				at = "/"
			}
			rest = append(strings.Split(target, "/"), rest...)
		}
	}
	return m.find(m.present(at))
}

// present maps a path after the moves so far to where that file is now.
func (m *mover) present(path string) string {
	for above := path; above != "/"; above, _ = fsys.Split(above) {
		if source, ok := m.arrived[above]; ok {
			return source.path + path[len(above):]
		}
	}
	return path
}
