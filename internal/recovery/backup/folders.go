package backup

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// readers is sized for a share's latency, not for processor cores.
const readers = 16

// folders is a backup made of folders that each mirror the live one.
type folders struct {
	glob     string
	matches  []string
	live     string // physical
	progress *Progress

	root string
	was  fsys.Stat
}

func (s *folders) open(context.Context) (snapshot, error) {
	var newest snapshot
	for _, path := range s.matches {
		s.progress.beat()
		st, err := fsys.Follow(path)
		if err != nil || !st.IsDir() {
			continue
		}
		if snap := dateFolder(s.glob, path, st, time.Local); newest.name == "" || !snap.time.Before(newest.time) {
			newest = snap
		}
	}
	if newest.name == "" {
		return newest, fmt.Errorf("no snapshot: no folder matches %s, or it cannot be reached", text.Quote(s.glob))
	}
	var err error
	if s.root, err = fsys.Resolve(newest.name); err == nil {
		s.was, err = fsys.Lstat(s.root)
	}
	if err != nil {
		return newest, fmt.Errorf("cannot open the snapshot %s: %s", text.Quote(newest.name), text.Cause(err))
	}
	// A filer may give a snapshot the inode of the folder that it shows, but then lies inside it.
	if live, _ := fsys.Lstat(s.live); s.root == s.live || live.Same(s.was) && !inSnapshots(s.root) {
		return newest, fmt.Errorf("no snapshot: %s is the live folder itself", text.Quote(newest.name))
	}
	newest.path = s.root
	return newest, nil
}

func (s *folders) list(ctx context.Context, _ *node, skip func(string) bool) (listing, error) {
	l, err := listFolder(ctx, s.root, skip, s.progress)
	if err != nil {
		err = fmt.Errorf("cannot read the snapshot %s: %s", text.Quote(s.root), text.Cause(err))
	}
	return l, err
}

func (s *folders) read(ctx context.Context, files []*file, r receiver) error {
	return readFolder(ctx, s.root, files, r)
}

func (s *folders) pace(context.Context) float64 { return 0 }

func (s *folders) replaced() bool {
	now, err := fsys.Lstat(s.root)
	return s.root != "" && (err != nil || !now.Same(s.was) || !now.Ctime.Equal(s.was.Ctime))
}

// readFolder hands r each of files as it is beneath root.
func readFolder(ctx context.Context, root string, files []*file, r receiver) error {
	var group errgroup.Group
	group.SetLimit(readers)
	for _, f := range files {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			content, err := fsys.OpenContent(fsys.Join(root, f.rel), f.live.kind == link)
			if err == nil {
				defer content.Close()
			}
			r.receive(f, content, err)
			return nil
		})
	}
	_ = group.Wait() // failures went to r
	return ctx.Err()
}
