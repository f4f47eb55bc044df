package backup

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

type kind uint8

const (
	regular kind = iota
	link
	folder
	special // a FIFO, socket or device, which holds no data
)

func (k kind) String() string { return [...]string{"file", "link", "folder", "special file"}[k] }

// node is one entry of the live tree or of a backup. Times are in nanoseconds; 0 is unknown.
type node struct {
	name                string
	size                int64
	mtime, ctime, btime int64
	ino                 uint64
	children            []*node // by name
	kind                kind
	stillAtPath         bool // in a backup: its live file is certainly still at this path
}

func nodeOf(name string, st fsys.Stat) *node {
	n := &node{name: name, size: st.Size, mtime: st.Mtime.UnixNano(), ctime: st.Ctime.UnixNano(), ino: st.Ino, kind: special}
	if !st.Btime.IsZero() {
		n.btime = st.Btime.UnixNano()
	}
	switch {
	case st.IsRegular():
		n.kind = regular
	case st.IsLink():
		n.kind = link
	case st.IsDir():
		n.kind = folder
	}
	return n
}

// child returns the entry called name, or nil. n may be nil.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return strings.Compare(c.name, name) })
	if !found {
		return nil
	}
	return n.children[i]
}

func (n *node) sortChildren() {
	slices.SortStableFunc(n.children, func(a, b *node) int { return strings.Compare(a.name, b.name) })
}

// eachFile calls do for everything beneath n that is not a folder.
func (n *node) eachFile(do func(*node)) {
	for _, c := range n.children {
		if c.kind == folder {
			c.eachFile(do)
		} else {
			do(c)
		}
	}
}

// listing is a tree as it was read, and the paths in it that could not be.
type listing struct {
	root       *node
	unreadable map[string]error
}

// listFolder reads the tree at the physical path root, without stores, snapshot
// folders and what skip names. The error is ctx's, or says why root cannot be read.
func listFolder(ctx context.Context, root string, skip func(rel string) bool, progress *Progress) (listing, error) {
	type dirState struct {
		*node
		rel string // empty for root
	}
	var mu sync.Mutex
	l := listing{unreadable: map[string]error{}}
	err := walk.Walk(ctx, []string{root}, walk.Visitor[dirState]{
		Enter: func(d *walk.Dir[dirState]) bool {
			d.Data.node = nodeOf(d.Name, d.Stat)
			if d.Parent == nil {
				l.root = d.Data.node
				return true
			}
			d.Data.rel = filepath.Join(d.Parent.Data.rel, d.Name)
			if reserved.IsName(d.Name) || reserved.IsSnapshots(d.Name) || skip(d.Data.rel) {
				return false
			}
			progress.heartbeat()
			mu.Lock()
			defer mu.Unlock()
			d.Parent.Data.children = append(d.Parent.Data.children, d.Data.node)
			return true
		},
		Entries: func(d *walk.Dir[dirState], entries []walk.Entry) {
			var nodes []*node
			for _, e := range entries {
				if !reserved.IsName(e.Name) && !skip(filepath.Join(d.Data.rel, e.Name)) {
					nodes = append(nodes, nodeOf(e.Name, e.Stat))
				}
			}
			progress.add(int64(len(entries)), 0)
			mu.Lock()
			defer mu.Unlock()
			d.Data.children = append(d.Data.children, nodes...)
		},
		// A folder's times must be no older than its list of names, or what arrived
		// during the walk would seem to have been there all along.
		Leave: func(d *walk.Dir[dirState], _ int) {
			n := d.Data.node
			n.sortChildren()
			if now, err := fsys.Lstat(d.Path()); err == nil && now.Same(d.Stat) {
				n.mtime, n.ctime = now.Mtime.UnixNano(), now.Ctime.UnixNano()
			} else {
				n.ctime = time.Now().UnixNano()
			}
		},
		Error: func(d *walk.Dir[dirState], name string, err error) {
			rel := filepath.Join(d.Data.rel, name)
			if name != "" && skip(rel) {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			l.unreadable[rel] = err
		},
	})
	if err == nil {
		err = l.unreadable[""]
	}
	return l, err
}
