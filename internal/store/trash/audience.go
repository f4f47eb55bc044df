package trash

import (
	"fmt"
	"slices"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// An audience is the people who could see a file where it was. The kernel enforces it, on the folders of a bin.
type audience struct {
	// gates each stand for folders that kept someone out. Only those who pass them all could read the file's path.
	gates []access.List
	// files is the access of the folder that held the file, and so says who may take it back.
	files access.List
	// key is the same for equal audiences.
	key string
}

func newAudience(gates []access.List, files access.List) audience {
	return audience{gates, files, fmt.Sprint(gates, files)}
}

func privateAudience() audience { return newAudience([]access.List{{}}, access.List{}) }

func (a audience) isPrivate() bool { return a.gates[0].Most() == 0 }

// includesOnly reports whether everyone in the audience can pass these gates too.
func (a audience) includesOnly(gates []access.List) bool {
	return a.isPrivate() || fmt.Sprint(withGates(a.gates, gates...)) == fmt.Sprint(a.gates)
}

// withGates adds gates to others, and merges those that can be.
func withGates(gates []access.List, more ...access.List) []access.List {
	gates = slices.Clone(gates)
next:
	for _, gate := range more {
		for i, known := range gates {
			if both, ok := known.Intersect(gate); ok {
				gates[i] = both
				continue next
			}
		}
		gates = append(gates, gate)
	}
	return gates
}

// A folderCache knows each folder as it was when it was first asked for.
type folderCache struct {
	stats store.StatCache
	acls  map[string]fsys.ACL
	// uid owns the bins, and needs no entry in their lists.
	uid uint32
}

func (c folderCache) acl(dir string) fsys.ACL {
	acl, known := c.acls[dir]
	if !known {
		acl = fsys.ACLOf(dir)
		c.acls[dir] = acl
	}
	return acl
}

func (c folderCache) people(dir string) access.List { return access.Of(c.stats.Stat(dir), c.acl(dir)) }

// gateFor returns the gate of owner's that lets pass those who can list a folder.
func gateFor(folder access.List, owner uint32) access.List {
	return folder.Map(func(p access.Perm) access.Perm {
		if p.Has(access.Read | access.Search) {
			return access.Search
		}
		return 0
	}).For(owner)
}

// gatesTo returns the gates for the names in dir and on the way there. Whoever reaches the store has passed the folders above that.
func (c folderCache) gatesTo(dir, storePath string) (gates []access.List) {
	for at := dir; at == dir || !fsys.Within(storePath, at); {
		if gate := gateFor(c.people(at), c.uid); gate.Least() == 0 {
			gates = withGates(gates, gate)
		}
		if at == "/" {
			break
		}
		at, _ = fsys.Split(at)
	}
	return gates
}

// audienceOf returns who could see an entry of the folder from, and for a move also one of the folder to.
func (c folderCache) audienceOf(from, to, storePath string) audience {
	gates := c.gatesTo(from, storePath)
	if to != "" {
		gates = withGates(gates, c.gatesTo(to, storePath)...)
	}
	if len(gates) > maxGates || slices.ContainsFunc(gates, func(gate access.List) bool { return gate.Most() == 0 }) {
		return privateAudience()
	}
	if len(gates) == 0 {
		gates = []access.List{{Others: access.Search}}
	}
	return newAudience(gates, c.people(from).For(c.uid))
}
