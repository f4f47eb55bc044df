package mounts

import (
	"golang.org/x/sys/unix"
)

// A Fill is how much of one limit on space is used.
type Fill struct {
	// Limit names it: "the disk", "your quota" or "the group's quota".
	Limit   string
	Percent int
}

// Fullest returns the limit that is nearest to stopping a user's new file of the given group at path.
// A quota on a folder shows as the disk's size. A user's quota on a share is known only to its server.
func (t Table) Fullest(path string, uid, gid uint32) (fullest Fill) {
	consider := func(limit string, used, most uint64) {
		if percent := int(100 * float64(used) / float64(max(most, 1))); most > 0 && percent > fullest.Percent {
			fullest = Fill{limit, min(percent, 100)}
		}
	}
	var st unix.Statfs_t
	if unix.Statfs(path, &st) == nil {
		used := st.Blocks - st.Bfree
		consider("the disk", used, used+st.Bavail) // as df does, without what is set aside for root
		consider("the disk", st.Files-min(st.Ffree, st.Files), st.Files)
	}
	if m := t.Of(path); !m.Remote {
		for _, q := range quotasOn(m, uid, gid) {
			consider(q.name, q.used, q.most)
		}
	}
	return fullest
}

type quota struct {
	name       string
	used, most uint64
}
