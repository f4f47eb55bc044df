package backup

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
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

	root     string
	rootStat fsys.Stat // of root, when it was opened
}

func (s *folders) open(context.Context) (snapshot, error) {
	var newest snapshot
	for _, path := range s.matches {
		s.progress.heartbeat()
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
		s.rootStat, err = fsys.Lstat(s.root)
	}
	if err != nil {
		return newest, fmt.Errorf("cannot open the snapshot %s: %s", text.Quote(newest.name), text.Cause(err))
	}
	// A filer may give a snapshot the inode of the folder that it shows, but then lies inside it.
	if live, _ := fsys.Lstat(s.live); s.root == s.live || live.Same(s.rootStat) && !reserved.InSnapshots(s.root) {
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

func (s *folders) read(ctx context.Context, files []*file, c *comparer) error {
	return readFolder(ctx, s.root, files, c.receive)
}

func (s *folders) restoreRate(context.Context) float64 { return 0 }

func (s *folders) replaced() bool {
	now, err := fsys.Lstat(s.root)
	intact := err == nil && now.Same(s.rootStat) && now.Ctime.Equal(s.rootStat.Ctime)
	return s.root != "" && !intact
}

// readFolder hands receive each of files as it is beneath root.
func readFolder(ctx context.Context, root string, files []*file, receive func(*file, io.Reader, error)) error {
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
			receive(f, content, err)
			return nil
		})
	}
	_ = group.Wait() // failures went to receive
	return ctx.Err()
}

const (
	// longestJob is how long before a folder's modification time its copying is taken to have begun.
	longestJob = time.Hour
	// clockSkew is how far ahead of this machine's clock a backup may be dated.
	clockSkew = 10 * time.Minute

	byFolder = "the folder's modification time"
)

// dateFolder says when the snapshot at path was made. A file system's snapshot
// shows the live folder's modification time, so its layout is asked first.
func dateFolder(glob, path string, st fsys.Stat, zone *time.Location) snapshot {
	if t, ok := snapperTime(path); ok {
		return snapshot{name: path, time: t, began: t, datedBy: "snapper's info.xml"}
	}
	s := snapshot{name: path, time: st.Mtime, began: st.Mtime.Add(-longestJob), datedBy: byFolder}
	if st.Btime.After(s.began) {
		s.began = earlier(st.Btime, st.Mtime)
	}
	// Only names that the glob leaves open can date one snapshot against another.
	fixed := strings.Split(glob, "/")
	names := slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return slices.Contains(fixed, name) })
	local, utc, hasHour, ok := nameTime(strings.Join(names, "/"), zone)
	switch {
	case !ok:
	case !hasHour && !st.Mtime.Before(local) && st.Mtime.Before(local.AddDate(0, 0, 1)):
		// The folder knows the hour of the day that its name gives.
	case time.Until(local) > clockSkew:
		s.time, s.began, s.datedBy = utc, utc, "its name"
	default:
		s.time, s.began, s.datedBy = local, earlier(local, utc), "its name"
	}
	return s
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

var datePatterns = sync.OnceValues(func() (name, snapper *regexp.Regexp) {
	return regexp.MustCompile(`(?:^|\D)(20\d\d)[-_./]?(\d\d)[-_./]?(\d\d)(?:[-_.T /]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:]?(\d\d))?)?(?:\D|$)`),
		regexp.MustCompile(`<date>([^<]*)</date>`)
})

// nameTime reads a date such as daily.2031-03-09_0010. Few tools say which zone
// they name snapshots in, so it returns the reading in zone and the one in UTC.
func nameTime(name string, zone *time.Location) (local, utc time.Time, hasHour, ok bool) {
	pattern, _ := datePatterns()
	m := pattern.FindStringSubmatch(name)
	if m == nil {
		return local, utc, false, false
	}
	has := func(mark string) bool { return strings.Contains(name, mark) }
	if strings.HasSuffix(m[0], "Z") || slices.ContainsFunc([]string{"GMT", "UTC", "zfs-auto-snap"}, has) {
		zone = time.UTC
	}
	digits := strings.Join(m[1:], "")
	layout := "20060102150405"[:len(digits)]
	local, err := time.ParseInLocation(layout, digits, zone)
	utc, _ = time.Parse(layout, digits)
	return local, utc, m[4] != "", err == nil
}

// snapperTime reads the date, in UTC, that snapper keeps beside N/snapshot.
// The mirror of the live folder may lie deeper in that snapshot.
func snapperTime(path string) (time.Time, bool) {
	end := strings.LastIndex(path+"/", "/snapshot/")
	if end < 0 {
		return time.Time{}, false
	}
	f, err := fsys.OpenContent(filepath.Join(path[:end], "info.xml"), false)
	if err != nil {
		return time.Time{}, false
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	_, pattern := datePatterns()
	m := pattern.FindSubmatch(data)
	if m == nil {
		return time.Time{}, false
	}
	t, err := time.Parse(time.DateTime, string(m[1]))
	return t, err == nil
}
