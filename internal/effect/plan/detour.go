package plan

import (
	"os"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// findAfterMoves is find for the disk as it will be once the earlier sources
// have arrived. In "mv link d/link/f d" the second source is missing at first,
// and is a file behind the link by the time mv reaches it. The result is the
// file's present path.
func (m *mover) findAfterMoves(operand string) (file, bool) {
	if !m.detours || !strings.Contains(operand, "/") {
		return file{}, false
	}
	if m.Cwd == "" && operand[0] != '/' {
		return file{}, false
	}
	physical, err := fsys.FollowLinks(m.Cwd, operand, func(path, rest string) (string, error) {
		target, err := os.Readlink(m.present(path))
		if !m.saw(operand, err) || rest == "" {
			return "", nil
		}
		return target, nil
	})
	if err != nil {
		return file{}, false
	}
	return m.find(m.present(physical))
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
