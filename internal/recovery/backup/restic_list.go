package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

type resticSnapshot struct {
	ID    string
	Time  time.Time
	Paths []string
	// name is the one of the live folder's names that Paths are related to.
	name string
}

func (s *restic) open(ctx context.Context) (snapshot, error) {
	args := []string{"snapshots", "--json"}
	if s.Host != "" {
		args = append(args, "--host="+s.Host)
	}
	if s.Tag != "" {
		args = append(args, "--tag="+s.Tag)
	}
	var all []resticSnapshot
	start := time.Now()
	if err := s.run(ctx, func(out io.Reader) error { return json.NewDecoder(out).Decode(&all) }, args...); err != nil {
		return snapshot{}, err
	}
	var found bool
	if s.chosen, found = newestOf(all, s.names, s.maxAge, start); !found {
		return snapshot{}, fmt.Errorf("no snapshot: the repository has %s, and none of %s", text.Plural(int64(len(all)), "snapshot"), text.Quote(s.names[0]))
	}
	snap := snapshot{name: "restic snapshot " + s.chosen.ID[:min(8, len(s.chosen.ID))], time: s.chosen.Time, began: s.chosen.Time,
		datedBy: "restic", overhead: time.Since(start)}
	snap.path, snap.remote = location(s.Repository)
	return snap, nil
}

// newestOf picks the snapshot to test. restic's own --path wants an exact match,
// which misses a backup of a parent. A later snapshot of only a part, made by
// hand perhaps, does not displace a whole one that is fresh.
func newestOf(all []resticSnapshot, names []string, maxAge time.Duration, now time.Time) (resticSnapshot, bool) {
	var whole, related resticSnapshot
	for _, snap := range all {
		for _, name := range names {
			snap.name = name
			holds := slices.ContainsFunc(snap.Paths, func(p string) bool { return fsys.Within(name, p) })
			if holds && snap.Time.After(whole.Time) {
				whole = snap
			}
			if snap.Time.After(related.Time) && (holds || slices.ContainsFunc(snap.Paths, func(p string) bool { return fsys.Within(p, name) })) {
				related = snap
			}
		}
	}
	if whole.ID != "" && (maxAge == 0 || now.Sub(whole.Time) <= maxAge) {
		return whole, true
	}
	return related, related.ID != ""
}

func (s *restic) list(ctx context.Context, live *node, _ func(string) bool) (listing, error) {
	s.root = s.chosen.name
	top, err := s.ls(ctx, "--recursive", s.chosen.ID, s.root)
	kept := descend(top, s.root)
	if err == nil && (kept == nil || s.root == "/") {
		// A backup of a relative path records the absolute one, but stores only the part that was typed.
		top, err = s.ls(ctx, s.chosen.ID)
		s.root, kept = locate(top, s.chosen.name, live)
	}
	if err != nil {
		return listing{}, err
	}
	kept.eachFile(func(n *node) { s.weight += weigh(n.size) })
	return listing{root: kept}, nil
}

// locate finds, among the endings of path, the folder of top that is most like live.
func locate(top *node, path string, live *node) (root string, kept *node) {
	best := -1
	for rest := strings.TrimPrefix(path, "/"); ; _, rest, _ = strings.Cut(rest, "/") {
		if candidate := descend(top, rest); candidate != nil {
			shared := 0
			for _, c := range live.children {
				if candidate.child(c.name) != nil {
					shared++
				}
			}
			if shared > best {
				best, root, kept = shared, strings.TrimSuffix("/"+rest, "/"), candidate
			}
		}
		if rest == "" {
			return root, kept
		}
	}
}

// descend returns the folder at path, or nil.
func descend(n *node, path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		if name != "" {
			n = n.child(name)
		}
	}
	if n == nil || n.kind != folder {
		return nil
	}
	return n
}

func (s *restic) ls(ctx context.Context, args ...string) (*node, error) {
	top := &node{kind: folder}
	err := s.run(ctx, func(out io.Reader) error { return parseListing(out, top, s.progress) }, append([]string{"ls", "--json"}, args...)...)
	return top, err
}

// resticEntry is a line of "restic ls --json". From 0.17 message_type replaces struct_type.
type resticEntry struct {
	StructType   string `json:"struct_type"`
	MessageType  string `json:"message_type"`
	Type, Path   string
	Size         int64
	Mtime, Ctime time.Time
}

// parseListing builds a tree beneath top. It follows the order of the lines, a
// folder before its entries, because names that are not UTF-8 may print alike.
func parseListing(out io.Reader, top *node, progress *Progress) error {
	open := []*node{top}
	closeTo := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			open[len(open)-1].sortChildren()
		}
	}
	defer closeTo(0)
	add := func(n *node) {
		parent := open[len(open)-1]
		parent.children = append(parent.children, n)
		if n.kind == folder {
			open = append(open, n)
		}
	}
	for lines := json.NewDecoder(out); ; {
		var e resticEntry
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if cmp.Or(e.MessageType, e.StructType) != "node" {
			continue
		}
		names := strings.Split(strings.TrimPrefix(e.Path, "/"), "/")
		depth := 1
		for depth < min(len(open), len(names)) && open[depth].name == names[depth-1] {
			depth++
		}
		closeTo(depth)
		// The folders above the one that was asked for are not listed.
		for _, name := range names[depth-1 : len(names)-1] {
			add(&node{name: name, kind: folder})
		}
		add(e.node(strings.Clone(names[len(names)-1])))
		progress.add(1, 0)
	}
}

func (e resticEntry) node(name string) *node {
	n := &node{name: name, size: e.Size, mtime: e.Mtime.UnixNano(), kind: special}
	if !e.Ctime.IsZero() {
		n.ctime = e.Ctime.UnixNano()
	}
	switch e.Type {
	case "file":
		n.kind = regular
	case "symlink":
		n.kind = link
	case "dir":
		n.kind = folder
	}
	return n
}
