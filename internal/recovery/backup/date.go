package backup

import (
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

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
	s := snapshot{name: path}
	if t, ok := snapperTime(path); ok {
		s.time, s.began, s.datedBy = t, t, "snapper's info.xml"
		return s
	}
	s.time, s.began, s.datedBy = st.Mtime, st.Mtime.Add(-longestJob), byFolder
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
	if strings.HasSuffix(m[0], "Z") || strings.Contains(name, "GMT") || strings.Contains(name, "UTC") || strings.Contains(name, "zfs-auto-snap") {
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

// inSnapshots reports whether path lies in a file system's own snapshot folder.
func inSnapshots(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), reserved.IsSnapshots)
}
